/* The third stage: takes the ends in order, searches from each interval that has the current one,
 * and applies the mode. */
#pragma once

#include "core/detect/search_state.h"

Search *search_new(Detector *detector);
/* For the ends from `next_end` to `through`. */
void search_begin(Search *search, Moment through);
/* After NULL, `first_pending` is the first end at which rows to come can change the answer. */
const Solution *search_next(Search *search);
