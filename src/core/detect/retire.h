/* The last stage: forgets the intervals that no solution from `next_end` on can use. */
#pragma once

#include "core/detect/stage.h"

void retire_intervals(Detector *detector);
