/*
 * What a rebuild learns of the rows that are gone from a key's sources. A monitor does not hear of
 * every deletion: it may poll or be fed, or have no use for them, and TRUNCATE names no rows.
 */
#pragma once

#include "pg/live/repair/applier.h"

/* The last stretch between two of the key's checkpoints whose first rows retention has taken. */
typedef struct Purge {
    Moment before; /* The rows are gone that end earlier. This is MOMENT_PAST if none is. */
    Moment stretch_from;
    Moment cut;           /* The checkpoint or the state at the end of the stretch has this cut. */
    bool precedes_misses; /* That one lacks no missed row. */
    bool is_unknown;      /* No checkpoint knows when these rows began. */
    bool has_checkpoint;  /* The key has its own state from before the history. */
    Moment first_end;     /* This is the earliest end of a row that it has had since. */
    Moment first_miss;
} Purge;

/* The applier's driver must have the key's state. */
Purge find_purge(Applier *applier);
/* Returns the first end among the rows of the key at hand, or MOMENT_FUTURE. */
Moment first_row_end(const Applier *applier);
/* The same for their starts. It is at most the end of the piece. */
Moment first_row_start(const Applier *applier);
/* Returns the time at which the rows of the rebuild's next piece begin, or MOMENT_FUTURE. */
Moment end_of_piece(const Applier *applier);
