#include "pg/live/repair/short_retention.h"

#include "pg/live/repair/checkpointing.h"
#include "pg/live/repair/key_source.h"
#include "pg/live/repair/repair.h"

typedef struct Deleted {
    Moment last_start; /* This is MOMENT_PAST if the stream has lost no row. */
    Moment last_end;
} Deleted;

static void note_deleted(void *context, const Row *row)
{
    Deleted *deleted = context;
    if (!(row->flags & ROW_DELETED))
        return;
    deleted->last_start = max64(deleted->last_start, row->span.start_lo);
    deleted->last_end = max64(deleted->last_end, row->span.end_hi);
}

static void note_rows(void *context, RowReader *rows, SlotSet processes)
{
    *(SlotSet *)context |= processes;
}

static bool has_row_between(KeySource *source, int process, Moment from, Moment through)
{
    SlotSet found = 0;
    source->selection.processes = SLOT_BIT(process);
    source->selection.cuts[process] = (Cut){from, through, from, MOMENT_FUTURE};
    key_source_read(source, note_rows, &found);
    return found & SLOT_BIT(process);
}

/* A correction nearly always has an older row nearby, so that is where this looks first. */
static bool has_older_row(Applier *applier, int process, Moment time)
{
    KeySource source;
    const Checkpoint before =
        checkpoint_before(&applier->checkpoints, applier->key.state->identity, time);
    key_source_open(&source, applier);
    const bool found =
        (before.state && has_row_between(&source, process, before.cut, moment_previous(time))) ||
        has_row_between(&source, process, MOMENT_PAST, moment_previous(time));
    key_source_close(&source);
    return found;
}

static void begin_history_after(Applier *applier, SlotSet purged, Moment time)
{
    if (time < applier_history_from(applier))
        return;
    const Checkpoint next = checkpoint_from(&applier->checkpoints, time, 0);
    if (live_cut(applier->driver) <= time)
        save_checkpoint(applier, time);
    else if (!next.state || next.cut > time)
        repair_checkpoint_deleted_rows(applier, purged, time);
    applier->key.present.history_from = moment_next(time);
    applier->driver->has_news = true;
}

static void advise_to_retire(Applier *applier)
{
    const MonitorRow *monitor = &applier->monitor->stored;
    const char *label = applier->key.state->label;
    bool is_open = false;
    FOR_EACH (entry, applier->driver->reported.entries)
        is_open |= entry->end == MOMENT_FUTURE && entry->solution_id > UNLISTED_SOLUTION;
    if (!is_open || present_is_retired(&applier->key.present) ||
        applier->step->has_advised_to_retire)
        return;
    applier->step->has_advised_to_retire = true;
    ereport(NOTICE,
            errmsg("an episode of spec \"%s\" stays open, although its rows are deleted",
                   text_for_client(monitor->name)),
            label && client_may_see(monitor->owner)
                ? errdetail("Its key is %s.", text_for_client(label))
                : 0,
            errhint("If no more rows will come for that key, call predrel.retire."));
}

SlotSet take_short_retention(Applier *applier)
{
    const Delivery *delivery = &applier->delivery;
    const Moment old_before = history_retention_limit(&applier->step->history);
    Moment last_end = MOMENT_PAST;
    SlotSet purged = 0;
    /* A row that leaves a live table was withdrawn, and is no retention. */
    if (applier->monitor->stored.depth > 1 || !applier->key.state->bytes)
        return 0;
    FOR_SLOTS (process, delivery->processes) {
        Deleted deleted = {MOMENT_PAST, MOMENT_PAST};
        row_reader_walk(delivery->rows, (int)process,
                        spec_process(applier->monitor->spec, (int)process)->shaping.readings,
                        note_deleted, &deleted);
        if (deleted.last_start == MOMENT_PAST || deleted.last_end >= old_before ||
            has_older_row(applier, (int)process, deleted.last_start))
            continue;
        purged |= SLOT_BIT(process);
        last_end = max64(last_end, deleted.last_end);
    }
    applier->key.was_purged = purged && last_end >= applier_history_from(applier);
    if (!purged || applier->is_gathering)
        return purged;
    begin_history_after(applier, purged, last_end);
    if (last_end >= applier->key.present.newest)
        advise_to_retire(applier);
    return purged;
}
