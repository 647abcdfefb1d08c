/* `no`, whose verdict depends on intervals outside the solution, and on those still to come. */
#pragma once

#include "core/detect/stage.h"

Outcome absence_outcome(Detector *detector, const Absence *absence);
