/*
 * Rows as one load or, if they would pass temp_file_limit, as several that follow one another in
 * time. In that order no row makes another late.
 */
#pragma once

#include "pg/scan/load.h"

typedef struct Pieces {
    const Binding *binding;
    const Selection *selection;
    void (*read)(void *context, Load *load); /* adds all rows, the same each time */
    void *context;
    bool must_be_whole; /* Too many rows are then an error. */

    Load *load;
    bool is_first;
    bool is_last;
    bool is_pending; /* `load` is the only piece, and is to be given again */
    Sieve *sieve;
    MemoryContext memory; /* of the load, if there is a sieve */
} Pieces;

/* There is always a first one. */
bool pieces_next(Pieces *pieces);
void pieces_rewind(Pieces *pieces);
void pieces_close(Pieces *pieces);
/* A `read` that takes the rows from the sources, and fails to serialize if they have moved. */
void pieces_read_sources(void *unused, Load *load);
