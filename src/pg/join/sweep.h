/*
 * For each outer row in order, finds the inner rows of its group whose extents meet its own. They
 * either began earlier and have not ended, or begin within it. Since each outer row is finished
 * before the next, outer, semi and anti joins need no marks on rows.
 *
 * The time taken is in proportion to the rows plus the pairs found.
 */
#pragma once

#include "pg/join/sorter.h"

/* Each inner row passes from `inner` to `ahead` to `begun`, and can skip either tape. */
typedef struct Sweep {
    Sorter *inner;
    const JoinRow *upcoming; /* the first row that is on neither tape */
    Tape ahead; /* from `ahead_start` on, in order: rows that don't precede the outer row */
    uint64 ahead_start;
    Tape begun;    /* rows of the outer row's group that precede it; some may have ended */
    uint64 wasted; /* bytes of ended rows that were passed since `begun` was last thinned */
    Tape spare;

    JoinRow outer;
    uint64 next_begun;
    uint64 next_ahead;
} Sweep;

Sweep sweep_create(size_t memory);
/* `inner` must be at its first row. */
void sweep_start(Sweep *sweep, Sorter *inner);
/* `outer` must have an extent, and not precede the one before. */
void sweep_move_to(Sweep *sweep, const JoinRow *outer);
/* NULL after the last. A row is valid until the sweep is used again. */
const JoinRow *sweep_next(Sweep *sweep);
uint64 sweep_memory_used(const Sweep *sweep);
uint64 sweep_disk_used(const Sweep *sweep);
void sweep_free(Sweep *sweep);
