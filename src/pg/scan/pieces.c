#include "pg/scan/pieces.h"

#include "utils/memutils.h"

/* Beside its words, a row can need a record for its key, and room for its id. */
#define ROW_OVERHEAD 64

static void read_piece(Pieces *pieces)
{
    MemoryContext caller =
        MemoryContextSwitchTo(pieces->sieve ? pieces->memory : CurrentMemoryContext);
    pieces->load = load_new(pieces->binding, pieces->selection, NULL);
    pieces->load->sieve = pieces->sieve;
    pieces->read(pieces->context, pieces->load);
    MemoryContextSwitchTo(caller);
}

static void drop_piece(Pieces *pieces)
{
    if (pieces->load)
        load_close(pieces->load);
    if (pieces->memory)
        MemoryContextReset(pieces->memory);
    pieces->load = NULL;
}

static void start_sieve(Pieces *pieces)
{
    if (!pieces->sieve) {
        pieces->sieve = NEW(Sieve);
        pieces->memory =
            AllocSetContextCreate(CurrentMemoryContext, "predrel piece", ALLOCSET_DEFAULT_SIZES);
    }
    sieve_start(pieces->sieve,
                spool_allowance() /
                    ((int64)sizeof(int64) * pieces->binding->format.width + ROW_OVERHEAD));
}

bool pieces_next(Pieces *pieces)
{
    if (pieces->is_pending) {
        pieces->is_pending = false;
        return true;
    }
    if (pieces->load && pieces->is_last)
        return false;
    pieces->is_first = !pieces->load;
    if (pieces->is_first && !pieces->must_be_whole && spool_allowance() != INT64_MAX)
        start_sieve(pieces);
    do {
        if (pieces->load)
            sieve_move_on(pieces->sieve);
        drop_piece(pieces);
        read_piece(pieces);
    } while (pieces->sieve && sieve_overflowed(pieces->sieve));
    pieces->is_last = !pieces->sieve || pieces->sieve->inside == pieces->sieve->seen;
    return true;
}

void pieces_rewind(Pieces *pieces)
{
    pieces->is_pending = pieces->load && pieces->is_first && pieces->is_last;
    if (!pieces->is_pending)
        drop_piece(pieces);
}

void pieces_close(Pieces *pieces)
{
    drop_piece(pieces);
}

void pieces_read_sources(void *unused, Load *load)
{
    load_sources(load, FAIL_TO_SERIALIZE);
}
