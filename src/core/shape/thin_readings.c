#include "core/shape/thin_readings.h"

typedef struct Thinner {
    const Shaping *shaping;
    RowSink sink;
    void *context;
    IdOrder ids;
    TiedReadings ties;
    bool has_previous;
    Row previous;
    bool repeats; /* `previous` only continues what the one before it said */
} Thinner;

/* A reading that both holds and releases flips the state each time. */
static bool says_the_same(const Row *a, const Row *b)
{
    uint32_t meaning = a->flags & ROW_MEANING;
    return meaning == (b->flags & ROW_MEANING) && meaning != (ROW_HOLDS | ROW_RELEASES);
}

static void take(Thinner *thinner, Row reading)
{
    const Shaping *shaping = thinner->shaping;
    const Row *previous = &thinner->previous;
    if (!thinner->has_previous)
        reading.flags |= ROW_FIRST_OF_PART;
    else {
        bool is_unbroken = shaping->max_silence == UNBOUNDED ||
                           moment_difference(reading.span.start_lo, previous->span.start_lo) <=
                               shaping->max_silence;
        bool repeats = is_unbroken && says_the_same(previous, &reading);
        /* The last of a run says when a silence began, or how early a sampled change can be. */
        if (!thinner->repeats || !is_unbroken || (!repeats && shaping->sampled))
            thinner->sink(thinner->context, previous);
        thinner->repeats = repeats;
        reading.flags |= is_unbroken ? ROW_UNBROKEN : 0;
    }
    thinner->previous = reading;
    thinner->has_previous = true;
}

static void hold(void *context, const Row *row)
{
    Thinner *thinner = context;
    if (ties_end_at(&thinner->ties, row))
        take(thinner, thinner->ties.held);
    ties_offer(&thinner->ties, &thinner->ids, row);
}

void thin_readings(RowReader *reader, int process, const Shaping *shaping, IdOrder ids,
                   RowSink sink, void *context)
{
    Thinner thinner = {shaping, sink, context, ids};
    row_reader_walk(reader, process, true, hold, &thinner);
    if (!thinner.ties.is_holding)
        return;
    take(&thinner, thinner.ties.held);
    thinner.previous.flags |= ROW_LAST_OF_PART;
    sink(context, &thinner.previous);
}

typedef struct Seams {
    bool has_previous;
    Row previous;
    bool are_mixed;
} Seams;

static void check_seam(void *context, const Row *row)
{
    Seams *seams = context;
    bool is_between_parts = !seams->has_previous || (seams->previous.flags & ROW_LAST_OF_PART);
    bool begins_part = row->flags & ROW_FIRST_OF_PART;
    bool ties = seams->has_previous && row->span.start_lo == seams->previous.span.start_lo;
    seams->are_mixed |= begins_part != is_between_parts || ties;
    seams->previous = *row;
    seams->has_previous = true;
}

bool stream_parts_follow(RowReader *reader, int process)
{
    Seams seams = {0};
    row_reader_walk(reader, process, true, check_seam, &seams);
    return !seams.are_mixed;
}
