/* The depth-first search from one anchor. */
#pragma once

#include "core/detect/search_state.h"

/* Offers the ranking every solution that this interval, with the current end, completes. */
void search_from(Search *search, const Start *start, TimeInterval *anchor);
