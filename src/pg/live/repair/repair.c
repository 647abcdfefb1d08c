#include "pg/live/repair/repair.h"

#include "utils/timestamp.h"

#include "pg/live/repair/damage.h"
#include "pg/live/repair/key_source.h"
#include "pg/live/repair/reconcile.h"

#define MAX_SINGLE_READS 32
/* A commit repairs this many keys however long that takes. */
#define FEW_REPAIRS 100

typedef struct Repair {
    Applier *applier;
    const Triage *triage;
    LiveDriver *present; /* the key as it was. The applier has the driver of the replay */
    bool may_rejoin;
    int damage; /* the first that is not yet replayed */
    Moment known_until[MAX_SLOTS];
    KeySource source;
} Repair;

static void replay_piece(void *context, RowReader *rows, SlotSet processes)
{
    replay_with_checkpoints(context, rows,
                            &(Delivery){.processes = processes,
                                        .advanced = MOMENT_PAST,
                                        .advances_to = MOMENT_PAST,
                                        .is_partial = true});
}

/* The rows that start from `unfinished_from`, or after the replay, up to `through`. */
static void replay_rows(Repair *repair, Moment through)
{
    Applier *applier = repair->applier;
    const Moment from = moment_next(applier->key.replays_after);
    if (is_polled(applier->monitor))
        through = min64(through, applier->step->history.last_start);
    FOR_SLOTS (process, repair->source.selection.processes)
        repair->source.selection.cuts[process] =
            applier->key.replays_after == MOMENT_PAST
                ? (Cut){MOMENT_PAST, through, MOMENT_PAST, MOMENT_FUTURE}
                : (Cut){from, through, min64(from, applier->key.unfinished_from), MOMENT_FUTURE};
    key_source_read(&repair->source, replay_piece, applier);
}

/* An index on the stamp finds an old ongoing row only by its start. */
static void replay_old_unfinished(Repair *repair)
{
    Applier *applier = repair->applier;
    const Moment *start = applier->unfinished.items;
    const Moment *end = start + applier->unfinished.count;
    if (start == end)
        return;
    const Moment recent = checkpoint_before(&applier->checkpoints, applier->key.state->identity,
                                            applier->key.replays_after)
                              .cut;
    for (int reads = 0; start < end && *start <= recent && reads < MAX_SINGLE_READS; reads++) {
        replay_rows(repair, *start);
        while (start < end && *start == applier->key.unfinished_from)
            start++;
        applier->key.unfinished_from = start < end ? *start : MOMENT_FUTURE;
    }
}

static void replay_through(Repair *repair, Moment through)
{
    Applier *applier = repair->applier;
    replay_rows(repair, through);
    applier->key.replays_after = through;
    applier->key.unfinished_from = MOMENT_FUTURE;
}

static bool have_same_future(Applier *applier, const Checkpoint *old)
{
    const Checkpoint new = checkpoint_from(&applier->checkpoints, old->cut, 0);
    Bytes digest = {0};
    live_save(advance_copy(applier, old->state, old->cut), STATE_DIGEST, &digest);
    live_save(advance_copy(applier, new.state, old->cut), STATE_DIGEST, &applier->bytes);
    const bool is_same = digest.count == applier->bytes.count &&
                         memcmp(digest.items, applier->bytes.items, digest.count) == 0;
    pfree(digest.items);
    return is_same;
}

/*
 * A checkpoint that was taken while a stream lagged holds the other streams' rows as they were
 * then. If some are from before `cut`, the replay must go on and rewrite it, or a later repair
 * would start from rows that this one has corrected.
 */
static bool later_checkpoint_holds_rows_from(Applier *applier, Moment cut)
{
    const Checkpoint later = checkpoint_from(&applier->checkpoints, moment_next(cut), 0);
    if (!later.state)
        return false;
    LiveDriver *driver = applier_spare(applier, 1);
    applier_load(driver, later.state);
    return !live_has_settled(driver, cut);
}

/* True if the later solutions are as they were. The replay has then found all earlier ones. */
static bool rejoins_at(Repair *repair, const Checkpoint *old)
{
    Applier *applier = repair->applier;
    const Triage *triage = repair->triage;
    const Damage *damages = triage->damages.items;
    while (repair->damage < triage->damages.count && damages[repair->damage].through <= old->cut)
        repair->damage++;
    /* It does not stop, only to begin again here. */
    if ((repair->damage < triage->damages.count &&
         checkpoint_before(&applier->checkpoints, applier->key.state->identity,
                           damages[repair->damage].from)
                 .cut <= old->cut) ||
        later_checkpoint_holds_rows_from(applier, old->cut) || !have_same_future(applier, old) ||
        live_open_from(applier_spare(applier, 1)) > live_open_from(repair->present))
        return false;
    applier_feed(applier, applier->driver,
                 &(Delivery){.advanced = MOMENT_PAST, .advances_to = old->cut, .is_partial = true});
    return true;
}

/* False if it went on to the end. */
static bool replay(Repair *repair)
{
    Applier *applier = repair->applier;
    const Triage *triage = repair->triage;
    const Delivery *delivery = &applier->delivery;
    replay_old_unfinished(repair);
    for (int64 skipped = 0;; skipped = 2 * skipped + 1) {
        const Damage *damage =
            &triage->damages.items[Min(repair->damage, triage->damages.count - 1)];
        const Moment from = moment_next(applier->key.replays_after);
        const Checkpoint old =
            checkpoint_from(&applier->checkpoints,
                            damage->from <= from ? max64(from, damage->through) : from, skipped);
        /* Only where no row can come without a repair is a checkpoint complete. */
        const bool is_last = !repair->may_rejoin || !old.state || old.cut >= triage->first_admitted;
        checkpoints_delete(&applier->checkpoints, from, is_last ? MOMENT_FUTURE : old.cut);
        if (is_last)
            applier->key.present.ahead = NO_ROWS_AHEAD;
        replay_through(repair, is_last ? MOMENT_FUTURE : old.cut);
        if (is_last)
            break;
        save_checkpoint(applier, old.cut);
        if (rejoins_at(repair, &old))
            return true;
    }
    feed_with_checkpoints(
        applier, delivery->rows,
        &(Delivery){.advanced = MOMENT_PAST,
                    .advances_to = max64(delivery->advanced, delivery->advances_to),
                    .updates_ongoing = true},
        NULL, NULL);
    return false;
}

/* The change may have removed the cause of an error in a formula. A replay to the end lists those
 * that remain. */
static bool take_back_failures(const Repair *repair)
{
    Applier *applier = repair->applier;
    const Moment from = max64(applier->key.replays_after, applier->driver->failed_until);
    const Span stamp = span_exact(from, from);
    if (repair->present->failed_until <= from)
        return false;
    applier_miss(applier, -1, NULL, (Miss){.stamp = &stamp, .is_cured = true});
    return true;
}

/* Replays from one damage on. False if that went on to the end. */
static bool mend(Repair *repair)
{
    Applier *applier = repair->applier;
    LiveDriver *driver = applier->driver;
    go_back_to_checkpoint(applier, repair->triage->damages.items[repair->damage].from);
    driver->progress.final_before = repair->present->progress.final_before;
    repair->may_rejoin = !take_back_failures(repair) && !applier->is_gathering;
    RowComparison comparison = comparison_begin(applier);
    comparison.known_until = repair->known_until;
    comparison.is_revising = true;
    const bool rejoins = replay(repair);
    if (rejoins) {
        comparison.until = live_open_from(driver);
        comparison.takes_ongoing = driver->detector->is_finished;
    }
    comparison_end(&comparison);
    repair->present->failed_until = max64(repair->present->failed_until, driver->failed_until);
    return rejoins;
}

/* Rows that a purge has taken from the snapshot were before the history by the time it was taken.
 */
static void check_history(const Applier *applier, const Triage *triage)
{
    const Moment from = history_exact_start(&applier->monitor->stored);
    if (from > triage->damages.items[0].from)
        RAISE(FAULT_LIMIT, "the history has moved past a change while it was being repaired");
    applier->step->history.from = max64(applier->step->history.from, from);
    applier->step->history.keeps_from = max64(applier->step->history.keeps_from, from);
}

static void find_known_times(Repair *repair)
{
    const Spec *spec = repair->applier->monitor->spec;
    for (int slot = 0; slot < spec->pattern->slot_count; slot++) {
        const int process = spec->pattern->process_of[slot];
        const Shaping *shaping = &spec_process(spec, process)->shaping;
        Moment known = MOMENT_FUTURE;
        FOR_SLOTS (source, flow_plan_processes(spec->flow, SLOT_BIT(process)) & ~spec->computed)
            known = min64(known, max64(repair->triage->admits[source],
                                       moment_next(repair->applier->key.present.shown)));
        repair->known_until[slot] = moment_add(known, shaping->shift_start + shaping->clock_error);
    }
}

/* The commit takes this error for a conflict, and queues its rows. One late shared row can repair
 * every key. */
static void require_time_for_repair(MonitorStep *step)
{
    if (++step->repaired_keys > FEW_REPAIRS && step->is_commit && !step->snapshot &&
        GetCurrentTimestamp() > step->began + USECS_PER_SEC)
        ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
                errmsg("the repairs take too long for a commit"));
}

/* False if the driver has had all rows. */
static bool repair_key(Applier *applier, const Triage *triage)
{
    Repair repair = {.applier = applier, .triage = triage, .present = applier->driver};
    bool rejoins = true;
    key_source_open(&repair.source, applier);
    require_time_for_repair(applier->step);
    check_history(applier, triage);
    find_known_times(&repair);
    live_find_floors(repair.present, applier->delivery.advanced, applier->key.floors);
    applier->driver = applier_spare(applier, 0);
    while (rejoins && repair.damage < triage->damages.count)
        rejoins = mend(&repair);
    key_source_close(&repair.source);

    applier->spares[0] = rejoins ? applier->driver : repair.present;
    applier->driver = rejoins ? repair.present : applier->driver;
    applier->key.state->repairs++;
    return rejoins;
}

/* A trial on a copy of the state costs far less than a comparison. It compares only spans. */
static bool trial_finds_contradiction(Applier *applier)
{
    const KeyPresent present = applier->key.present;
    LiveDriver *trial = applier_spare(applier, 1);
    applier_load_key(applier, trial, applier->key.state->bytes);
    trial->reported.was_contradicted = false;
    applier->key.destination = TO_NOWHERE;
    applier_feed(applier, trial, &applier->delivery);
    applier->key.destination = TO_LIVE_TABLE;
    applier->key.present = present;
    return trial->reported.was_contradicted || trial->detector->is_finished;
}

/* Whether the new rows can take back something that a preview has put in the live table. */
static bool may_contradict_live_rows(Applier *applier, const Triage *triage)
{
    const bool has_only_spans = !applier->driver->flow && !applier->monitor->binding->format.has_id;
    const bool takes_all_rows = triage->damages.count == 0 && !triage->purged &&
                                applier->key.present.ahead.first == MOMENT_FUTURE;
    if (applier->driver->reported.entries.count == 0 || applier->key.is_mute)
        return false;
    if (applier->group)
        return applier->group->has_rows;
    /* A sample revises the line that leads up to it. */
    FOR_SLOTS (process, applier->delivery.processes)
        if (spec_process(applier->monitor->spec, (int)process)->is_linear)
            return true;
    return triage->first_time <= applier->key.present.shown &&
           (!has_only_spans || !takes_all_rows || trial_finds_contradiction(applier));
}

/* The driver can still take the rows, so this repair needs neither a checkpoint nor the sources. */
static void feed_and_pair(Applier *applier, Triage *triage)
{
    Repair repair = {.applier = applier, .triage = triage, .present = applier->driver};
    find_known_times(&repair);
    RowComparison comparison = comparison_begin(applier);
    comparison.known_until = repair.known_until;
    feed_with_checkpoints(applier, applier->delivery.rows, &applier->delivery, triage_admits,
                          triage);
    comparison_end(&comparison);
    applier->driver->has_news = true;
}

typedef struct DeletedRows {
    Applier *applier;
    int process;
} DeletedRows;

static void put_back_deleted_row(void *context, const Row *row)
{
    const DeletedRows *deleted = context;
    const Applier *applier = deleted->applier;
    ReorderBuffer *stream = &applier->driver->streams[deleted->process];
    const Moment end = stream->shaper.shaping->readings ? row->span.start_lo : row->span.end_lo;
    if ((row->flags & ROW_DELETED) && end > applier->key.replays_after)
        reorder_add(stream, row);
}

void repair_checkpoint_deleted_rows(Applier *applier, SlotSet processes, Moment cut)
{
    Repair repair = {applier, .present = applier->driver};
    key_source_open(&repair.source, applier);
    applier->driver = applier_spare(applier, 0);
    applier->key.destination = TO_NOWHERE;
    go_back_to_checkpoint(applier, cut);
    const Moment from = moment_next(applier->key.replays_after);
    FOR_SLOTS (process, processes)
        row_reader_walk(applier->delivery.rows, (int)process,
                        applier->driver->streams[process].shaper.shaping->readings,
                        put_back_deleted_row, &(DeletedRows){applier, (int)process});
    replay_old_unfinished(&repair);
    replay_through(&repair, cut);
    FOR_SLOTS (process, processes) {
        ReorderBuffer *stream = &applier->driver->streams[process];
        FOR_EACH (row, stream->waiting)
            stream->newest = max64(stream->newest, row->span.start_lo);
    }
    save_checkpoint(applier, cut);
    /* Those that the replay has left on its way hold deleted rows from after their cuts. */
    checkpoints_delete(&applier->checkpoints, from, moment_previous(cut));
    key_source_close(&repair.source);
    applier->driver = repair.present;
    applier->key.destination = TO_LIVE_TABLE;
    applier->driver->progress.last_checkpoint =
        max64(applier->driver->progress.last_checkpoint, cut);
}

void repair_and_feed(Applier *applier, SlotSet purged)
{
    Triage triage = {.purged = purged};
    LiveDriver *driver = applier->driver;
    /* It may have had solutions before it was idle. */
    if (!applier->key.state->bytes)
        driver->progress.final_before =
            moment_add(applier->step->history.from, -flow_plan_lead(applier->monitor->spec->flow));
    triage_rows(&triage, applier);
    if (triage.wakes_retired_key)
        applier->key.present.retired_at = MOMENT_FUTURE;
    if (triage.damages.count == 0 || repair_key(applier, &triage)) {
        if (may_contradict_live_rows(applier, &triage))
            feed_and_pair(applier, &triage);
        else
            feed_with_checkpoints(applier, applier->delivery.rows, &applier->delivery,
                                  triage_admits, &triage);
    }
    host_free(triage.damages.items);
}
