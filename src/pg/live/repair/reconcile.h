/*
 * Collects the solutions that a key's driver finds, and writes only how they differ from the key's
 * live rows. SQL sorts the two together, so that only those which differ are kept in memory.
 */
#pragma once

#include "pg/live/repair/applier.h"

typedef struct RowComparison {
    Applier *applier;
    Moment since; /* It reads the live rows that end from here on and before `until`. */
    Moment until;
    bool takes_ongoing;
    Moment
        first_new_end; /* It reads the solutions that end from here on. This is at most `since`. */
    Moment record_until; /* The rows that end earlier stay as they are. */
    Moment
        kept_before;   /* So do the finished ones that start earlier, whose source rows are gone. */
    Moment kept_until; /* That holds only for those that end before this. */
    Moment added_from; /* The purge could be the only reason for a solution that ends earlier. */
    Moment cleared_at; /* A row that was open then and no longer holds is cleared, not withdrawn. */
    const Moment
        *known_until; /* By slot, the live rows had no interval that starts from here on. */
    bool is_revising; /* The changes come from a repair, not from new rows. */
} RowComparison;

/* The driver forgets what it has reported, and collects its solutions from now on. */
RowComparison comparison_begin(Applier *applier);
/* Returns the last end of a row or a solution that only `kept_before` or `added_from` has spared.
 */
Moment comparison_end(const RowComparison *comparison);
