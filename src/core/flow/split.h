/* Makes drafts of what the base has, in order of their starts, and cuts them for split_by. */
#pragma once

#include "core/flow/draft.h"

void split_take_pieces(Steps *steps);
/* The draft as far as the cuts are known. Returns whether that is its final form. */
bool split_view(const Steps *steps, const Draft *draft, TimeInterval *view);
