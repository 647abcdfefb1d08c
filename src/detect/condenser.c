#include "detect/condenser.h"

typedef struct Condenser {
    const Shaping *shaping;
    RowSink sink;
    void *context;
    bool has_previous;
    Row previous;
    bool repeats; /* `previous` only continues what the one before it said */
} Condenser;

/* A reading that both holds and releases flips the state each time. */
static bool says_the_same(const Row *a, const Row *b)
{
    uint32_t meaning = a->flags & (ROW_HOLDS | ROW_RELEASES);
    return meaning == (b->flags & (ROW_HOLDS | ROW_RELEASES)) &&
           meaning != (ROW_HOLDS | ROW_RELEASES);
}

static void take(Condenser *condenser, Row reading)
{
    const Shaping *shaping = condenser->shaping;
    const Row *previous = &condenser->previous;
    if (!condenser->has_previous)
        reading.flags |= ROW_FIRST_OF_PART;
    else {
        bool is_unbroken = shaping->max_silence == UNBOUNDED ||
                           moment_difference(reading.span.start_lo, previous->span.start_lo) <=
                               shaping->max_silence;
        bool repeats = is_unbroken && says_the_same(previous, &reading);
        /* The last of a run says when a silence began, or how early a sampled change can be. */
        if (!condenser->repeats || !is_unbroken || (!repeats && shaping->sampled))
            condenser->sink(condenser->context, previous);
        condenser->repeats = repeats;
        reading.flags |= is_unbroken ? ROW_UNBROKEN : 0;
    }
    condenser->previous = reading;
    condenser->has_previous = true;
}

void stream_condense(RowReader *reader, int process, const Shaping *shaping, IdOrder ids,
                     RowSink sink, void *context)
{
    Condenser condenser = {shaping, sink, context};
    Row held = {0};
    bool is_holding = false;
    reader->rewind(reader, process);
    for (RowBlock block = {0}; !block.is_last;) {
        host_check_interrupts();
        block = reader->read(reader, process);
        for (int i = 0; i < block.count; i++) {
            Row row = row_unpack(&reader->format, true,
                                 block.words + (ptrdiff_t)i * reader->format.width);
            bool ties = is_holding && row.span.start_lo == held.span.start_lo;
            if (is_holding && !ties)
                take(&condenser, held);
            if (!ties || reading_outranks(&ids, &row, &held))
                held = row;
            is_holding = true;
        }
    }
    if (!is_holding)
        return;
    take(&condenser, held);
    condenser.previous.flags |= ROW_LAST_OF_PART;
    sink(context, &condenser.previous);
}

bool stream_parts_follow(RowReader *reader, int process)
{
    Row previous = {.flags = ROW_LAST_OF_PART};
    bool is_first = true;
    reader->rewind(reader, process);
    for (RowBlock block = {0}; !block.is_last;) {
        host_check_interrupts();
        block = reader->read(reader, process);
        for (int i = 0; i < block.count; i++, is_first = false) {
            Row row = row_unpack(&reader->format, true,
                                 block.words + (ptrdiff_t)i * reader->format.width);
            if (!(row.flags & ROW_FIRST_OF_PART) != !(previous.flags & ROW_LAST_OF_PART) ||
                (!is_first && row.span.start_lo == previous.span.start_lo))
                return false;
            previous = row;
        }
    }
    return true;
}
