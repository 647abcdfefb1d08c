/* The first stage: drops from the queues what nothing, present or to come, can join. */
#pragma once

#include "core/detect/stage.h"

/*
 * Whether x can be dropped when it stands in `actual` to the head y of another queue: neither y
 * nor, given how y relates to its successors, any of them can stand in a wanted relation.
 */
static inline bool prohibits(Allen actual, Allen wanted, Allen succession)
{
    return !((actual | allen_compose(actual, succession)) & wanted);
}

void prune_branch(Detector *detector, const Branch *branch);
/* Whether every slot linked to this one has a candidate left for the interval, or can get one. */
bool prune_has_partners(Detector *detector, const Branch *branch, int slot,
                        const TimeInterval *interval);
