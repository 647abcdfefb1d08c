/* For a flow that was not given the rows before a cut: from when on its steps are sure to be right.
 */
#pragma once

#include "core/flow/draft.h"

/* Marks the drafts that are in doubt, and sets the lane's `sure_from`. Returns that of the track.
 */
Tick doubt_run(Steps *steps);
