/* Sifts the anchors of a branch whose slots must all intersect, in one pass over its queues. */
#pragma once

#include "core/detect/stage.h"

bool sweep_applies(const Detector *detector, const Branch *branch);
/* Fills each queue's `sifted` with at least its entries that end a solution from `next_end` on. */
void sweep_anchors(const Detector *detector, const Branch *branch);
