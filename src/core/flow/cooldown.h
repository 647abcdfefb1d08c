/* Drops the drafts that start too soon after the last one kept. */
#pragma once

#include "core/flow/draft.h"

/* Marks as cooled the drafts whose fate is now final. */
void cooldown_run(Steps *steps);
