#include "pg/live/repair/purged_rows.h"

#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"

#include "pg/live/repair/checkpointing.h"

typedef struct FirstEnd {
    const ReorderBuffer *stream;
    Moment time;
} FirstEnd;

static void note_end(void *context, const Row *row)
{
    FirstEnd *first = context;
    first->time = min64(first->time, reorder_end_of(first->stream, row));
}

/* No row of the sources starts between the piece at hand and the time that this returns. */
Moment end_of_piece(const Applier *applier)
{
    const Pieces *pieces = &applier->step->rebuild->pieces;
    return pieces->is_last ? MOMENT_FUTURE : moment_next(pieces->sieve->to);
}

static Moment first_remaining_end(const Applier *applier, int process)
{
    FirstEnd first = {&applier->driver->streams[process], end_of_piece(applier)};
    if (applier->delivery.processes & SLOT_BIT(process))
        row_reader_walk(applier->delivery.rows, process, first.stream->shaper.shaping->readings,
                        note_end, &first);
    return first.time;
}

Moment first_row_end(const Applier *applier)
{
    Moment first = MOMENT_FUTURE;
    FOR_SLOTS (process, applier->driver->sources)
        first = min64(first, first_remaining_end(applier, (int)process));
    return first;
}

Moment first_row_start(const Applier *applier)
{
    Moment first = end_of_piece(applier);
    FOR_SLOTS (process, applier->delivery.processes)
        first = min64(first, run_reader_extent(applier->reader, (int)process).first);
    return first;
}

static Moment first_miss_of(const Rebuild *rebuild, const char *label)
{
    const JsonbValue *time = rebuild->first_misses && label
                                 ? getKeyJsonValueFromContainer(&rebuild->first_misses->root, label,
                                                                (int)strlen(label), NULL)
                                 : NULL;
    return time ? DatumGetInt64(
                      DirectFunctionCall1(numeric_int8, NumericGetDatum(time->val.numeric)))
                : MOMENT_FUTURE;
}

/* A replay would read the rows again that end after the cut. */
static Moment cut_after_purged_rows(const LiveDriver *driver, const ReorderBuffer *stream,
                                    Moment first_remaining)
{
    Moment cut = live_cut(driver);
    FOR_EACH (row, stream->waiting)
        if (reorder_end_of(stream, row) < first_remaining)
            cut = max64(cut, reorder_end_of(stream, row));
    return cut;
}

Purge find_purge(Applier *applier)
{
    const KeyState *state = applier->key.state;
    const Rebuild *rebuild = applier->step->rebuild;
    const Moment history_from = applier_history_from(applier);
    /* A row that leaves a live table was withdrawn, and is no retention. */
    const Moment limit = applier->monitor->stored.depth > 1
                             ? MOMENT_PAST
                             : history_retention_limit(&applier->step->history);
    const Moment first_miss =
        min64(first_miss_of(rebuild, state->label), first_miss_of(rebuild, ""));
    Moment remaining[MAX_SLOTS];
    Purge purge = {.before = MOMENT_PAST,
                   .cut = MOMENT_PAST,
                   .first_end = MOMENT_FUTURE,
                   .first_miss = first_miss};
    if (!state->bytes)
        return purge;
    purge.has_checkpoint =
        live_cut(applier->driver) < history_from ||
        checkpoint_before(&applier->checkpoints, state->identity, history_from).state;
    FOR_SLOTS (process, applier->driver->sources)
        remaining[process] = first_remaining_end(applier, (int)process);

    LiveDriver *later = applier_spare(applier, 1);
    for (Moment from = history_from;;) {
        const Checkpoint next = checkpoint_from(&applier->checkpoints, from, 0);
        applier_load(later, next.state ? next.state : state->bytes);
        FOR_SLOTS (process, later->sources) {
            const ReorderBuffer *stream = &later->streams[process];
            const Moment had = stream->first_end;
            purge.first_end = min64(purge.first_end, had);
            /* An UPDATE that has moved the first row is no purge. */
            if (had != MOMENT_PAST &&
                (had < history_from || had >= min64(remaining[process], limit) ||
                 had == first_miss))
                continue;
            purge.before =
                max64(purge.before, min64(remaining[process], moment_next(stream->newest)));
            purge.is_unknown = had == MOMENT_PAST;
            purge.stretch_from = from;
            purge.cut = next.state ? next.cut
                                   : max64(purge.cut, cut_after_purged_rows(applier->driver, stream,
                                                                            remaining[process]));
            purge.precedes_misses =
                purge.cut < first_miss && !(rebuild->lacks_rows && applier->delivery.processes &&
                                            (!next.state || purge.is_unknown));
        }
        if (!next.state)
            return purge;
        from = moment_next(next.cut);
    }
}
