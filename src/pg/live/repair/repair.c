#include "pg/live/repair/repair.h"

#include "utils/timestamp.h"

#include "pg/live/input/poll.h"
#include "pg/live/repair/damage.h"
#include "pg/live/repair/key_source.h"
#include "pg/live/repair/reconcile.h"

#define MAX_SINGLE_READS 32
/* A commit repairs this many keys however long that takes. */
#define FEW_REPAIRS 100

typedef struct Repair {
    Applier *applier;
    const Survey *survey;
    LiveDriver *present; /* the key as it was. The applier has the driver of the replay */
    bool may_rejoin;
    int damage; /* the first that is not yet replayed */
    Moment known_until[MAX_SLOTS];
    KeySource source;
    VECTOR(LedgerEntry *) entries; /* of the replay, by number */
    VECTOR(int64) numbers;
} Repair;

static void replay_piece(void *context, RowReader *rows, SlotSet processes)
{
    milestones_replay(context, rows,
                      &(Delivery){.processes = processes,
                                  .advanced = MOMENT_PAST,
                                  .advances_to = MOMENT_PAST,
                                  .is_partial = true});
}

/* The rows that start from `unfinished_from`, or after the replay, up to `through`. */
static void replay_rows(Repair *repair, Moment through)
{
    Applier *applier = repair->applier;
    const Moment from = moment_next(applier->replays_after);
    if (is_polled(applier->monitor))
        through = min64(through, applier->maintenance->history.last_start);
    FOR_SLOTS (process, repair->source.selection.processes)
        repair->source.selection.cuts[process] =
            applier->replays_after == MOMENT_PAST
                ? (Cut){MOMENT_PAST, through, MOMENT_PAST, MOMENT_FUTURE}
                : (Cut){from, through, min64(from, applier->unfinished_from), MOMENT_FUTURE};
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
    const Moment recent =
        checkpoint_before(&applier->checkpoints, applier->state->identity, applier->replays_after)
            .cut;
    for (int reads = 0; start < end && *start <= recent && reads < MAX_SINGLE_READS; reads++) {
        replay_rows(repair, *start);
        while (start < end && *start == applier->unfinished_from)
            start++;
        applier->unfinished_from = start < end ? *start : MOMENT_FUTURE;
    }
}

static void replay_through(Repair *repair, Moment through)
{
    Applier *applier = repair->applier;
    replay_rows(repair, through);
    applier->replays_after = through;
    applier->unfinished_from = MOMENT_FUTURE;
}

static bool have_same_future(Applier *applier, const Checkpoint *old)
{
    const Checkpoint new = checkpoint_from(&applier->checkpoints, old->cut, 0);
    Bytes digest = {0};
    live_save(milestones_conclude(applier, old->state, old->cut), STATE_DIGEST, &digest);
    live_save(milestones_conclude(applier, new.state, old->cut), STATE_DIGEST, &applier->bytes);
    const bool is_same = digest.count == applier->bytes.count &&
                         memcmp(digest.items, applier->bytes.items, digest.count) == 0;
    pfree(digest.items);
    return is_same;
}

/* The end of the solutions that can still change. None can once a key has finished. */
static Moment open_from(const LiveDriver *driver)
{
    return driver->detector->is_finished ? MOMENT_FUTURE : driver->detector->next_end;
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
    const Survey *survey = repair->survey;
    const Damage *damages = survey->damages.items;
    while (repair->damage < survey->damages.count && damages[repair->damage].through <= old->cut)
        repair->damage++;
    /* It does not stop, only to begin again here. */
    if ((repair->damage < survey->damages.count &&
         checkpoint_before(&applier->checkpoints, applier->state->identity,
                           damages[repair->damage].from)
                 .cut <= old->cut) ||
        later_checkpoint_holds_rows_from(applier, old->cut) || !have_same_future(applier, old) ||
        open_from(applier_spare(applier, 1)) > open_from(repair->present))
        return false;
    applier_feed(applier, applier->driver,
                 &(Delivery){.advanced = MOMENT_PAST, .advances_to = old->cut, .is_partial = true});
    return true;
}

/* False if it went on to the end. */
static bool replay(Repair *repair)
{
    Applier *applier = repair->applier;
    const Survey *survey = repair->survey;
    const Delivery *delivery = &applier->delivery;
    replay_old_unfinished(repair);
    for (int64 skipped = 0;; skipped = 2 * skipped + 1) {
        const Damage *damage =
            &survey->damages.items[Min(repair->damage, survey->damages.count - 1)];
        const Moment from = moment_next(applier->replays_after);
        const Checkpoint old =
            checkpoint_from(&applier->checkpoints,
                            damage->from <= from ? max64(from, damage->through) : from, skipped);
        /* Only where no row can come without a repair is a checkpoint complete. */
        const bool is_last = !repair->may_rejoin || !old.state || old.cut >= survey->first_admitted;
        checkpoints_delete(&applier->checkpoints, from, is_last ? MOMENT_FUTURE : old.cut);
        if (is_last)
            applier->present.ahead = NO_ROWS_AHEAD;
        replay_through(repair, is_last ? MOMENT_FUTURE : old.cut);
        if (is_last)
            break;
        milestones_save(applier, old.cut);
        if (rejoins_at(repair, &old))
            return true;
    }
    milestones_feed(applier, delivery->rows,
                    &(Delivery){.advanced = MOMENT_PAST,
                                .advances_to = max64(delivery->advanced, delivery->advances_to),
                                .updates_ongoing = true},
                    NULL, NULL);
    return false;
}

static int compare_entries(const void *a, const void *b, void *unused)
{
    return compare64((*(LedgerEntry *const *)a)->solution_id,
                     (*(LedgerEntry *const *)b)->solution_id);
}

static int compare_numbers(const void *a, const void *b)
{
    return compare64(*(const int64 *)a, *(const int64 *)b);
}

static void list_entries(Repair *repair)
{
    repair->entries.count = repair->numbers.count = 0;
    FOR_EACH (entry, repair->applier->driver->reported.entries)
        PUSH(repair->entries) = entry;
    host_sort(repair->entries.items, repair->entries.count, sizeof(LedgerEntry *), compare_entries,
              NULL);
    FOR_EACH (entry, repair->entries) {
        PUSH(repair->numbers) = (*entry)->solution_id;
        (*entry)->solution_id = UNLISTED_SOLUTION;
    }
}

static void write_solution(void *context, TupleTableSlot *solution, int64 solution_id,
                           PairAction action)
{
    const Repair *repair = context;
    SolutionSink *sink = repair->applier->sink;
    const int64 number = DatumGetInt64(solution->tts_values[SOLUTION_ID]);
    live_table_take_slot(&sink->buffer->monitor->live, solution);
    if (action == PAIR_ADD)
        solution_id = sink_add(sink);
    else if (action == PAIR_UPDATE)
        sink_update(sink, solution_id);

    const int64 *place = repair->numbers.count > 0
                             ? bsearch(&number, repair->numbers.items, repair->numbers.count,
                                       sizeof(int64), compare_numbers)
                             : NULL;
    if (!place)
        return;
    LedgerEntry *entry = repair->entries.items[place - repair->numbers.items];
    entry->solution_id = solution_id;
    /* The next advance brings it up to date. */
    entry->bounds ^= action == PAIR_KEEP_FOR_NOW;
}

/* The change may have removed the cause of an error in a formula. A replay to the end lists those
 * that remain. */
static bool take_back_failures(const Repair *repair)
{
    Applier *applier = repair->applier;
    const Moment from = max64(applier->replays_after, applier->driver->failed_until);
    const Span stamp = span_exact(from, from);
    if (repair->present->failed_until <= from)
        return false;
    applier_miss(applier, -1, NULL, (Miss){.stamp = &stamp, .is_cured = true});
    return true;
}

/* From now on, the driver's solutions are collected rather than written. */
static EpisodePairing begin_pairing(Repair *repair)
{
    Applier *applier = repair->applier;
    const LiveDriver *driver = applier->driver;
    applier->found = (SolutionBuffer){&applier->monitor->live, CurrentResourceOwner};
    applier->outlet = OUTLET_REPAIR;
    return (EpisodePairing){applier->sink,
                            &applier->found,
                            write_solution,
                            repair,
                            .has_one_key = true,
                            .key = applier->key,
                            .since =
                                max64(max64(open_from(driver), driver->milestones.final_before),
                                      applier_decided_before(applier)),
                            .record_until = present_record_until(&applier->present),
                            .until = MOMENT_FUTURE,
                            .takes_ongoing = true,
                            .known_until = repair->known_until,
                            .kept_before = MOMENT_PAST,
                            .updates_measures = applier->delivery.updates_measures};
}

/* Writes how the collected solutions differ from the key's live rows. */
static void end_pairing(Repair *repair, EpisodePairing *pairing, bool is_revising)
{
    Applier *applier = repair->applier;
    const Delivery *delivery = &applier->delivery;
    applier->outlet = OUTLET_SINK;
    pairing->is_as_advanced =
        delivery->advances_to != MOMENT_PAST || live_cut(applier->driver) <= delivery->advanced;
    list_entries(repair);
    applier->sink->is_revising = is_revising;
    if (pairing->since != MOMENT_FUTURE)
        episode_pairing_run(pairing);
    sink_flush(applier->sink);
    applier->sink->is_revising = false;
    solution_buffer_clear(&applier->found);
}

/* Replays from one damage on. False if that went on to the end. */
static bool mend(Repair *repair)
{
    Applier *applier = repair->applier;
    LiveDriver *driver = applier->driver;
    milestones_go_back(applier, applier->state->bytes,
                       repair->survey->damages.items[repair->damage].from);
    driver->milestones.final_before = repair->present->milestones.final_before;
    repair->may_rejoin = !take_back_failures(repair);
    EpisodePairing pairing = begin_pairing(repair);
    const bool rejoins = replay(repair);
    if (rejoins) {
        pairing.until = open_from(driver);
        pairing.takes_ongoing = driver->detector->is_finished;
    }
    end_pairing(repair, &pairing, true);
    repair->present->failed_until = max64(repair->present->failed_until, driver->failed_until);
    return rejoins;
}

/* Rows that a purge has taken from the snapshot were before the history by the time it was taken.
 */
static void check_history(const Applier *applier, const Survey *survey)
{
    const Moment from = history_read(&applier->monitor->stored).from;
    if (from > survey->damages.items[0].from)
        RAISE(FAULT_LIMIT, "the history has moved past a change while it was being repaired");
    applier->maintenance->history.from = max64(applier->maintenance->history.from, from);
    applier->maintenance->history.keeps_from =
        max64(applier->maintenance->history.keeps_from, from);
}

static void find_known_times(Repair *repair)
{
    const Spec *spec = repair->applier->monitor->spec;
    for (int slot = 0; slot < spec->pattern->slot_count; slot++) {
        const int process = spec->pattern->process_of[slot];
        const Shaping *shaping = &spec_process(spec, process)->shaping;
        Moment known = MOMENT_FUTURE;
        FOR_SLOTS (source, flow_plan_processes(spec->flow, SLOT_BIT(process)) & ~spec->computed)
            known = min64(known, max64(repair->survey->admits[source],
                                       moment_next(repair->applier->present.shown)));
        repair->known_until[slot] = moment_add(known, shaping->shift_start + shaping->clock_error);
    }
}

/* The commit takes this error for a conflict, and queues its rows. One late shared row can repair
 * every key. */
static void require_time_for_repair(Maintenance *maintenance)
{
    if (++maintenance->repaired_keys > FEW_REPAIRS &&
        GetCurrentTimestamp() > maintenance->repairs_until)
        ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
                errmsg("the repairs take too long for a commit"));
}

/* False if the driver has had all rows. */
static bool repair_key(Applier *applier, const Survey *survey)
{
    Repair repair = {applier, survey, applier->driver};
    bool rejoins = true;
    key_source_open(&repair.source, applier);
    require_time_for_repair(applier->maintenance);
    applier->maintenance->has_read_sources = true;
    check_history(applier, survey);
    find_known_times(&repair);
    live_find_floors(repair.present, applier->delivery.advanced, applier->floors);
    applier->driver = applier_spare(applier, 0);
    while (rejoins && repair.damage < survey->damages.count)
        rejoins = mend(&repair);
    key_source_close(&repair.source);

    FOR_SLOTS (process, applier->driver->sources)
        repair.present->oldest[process] = applier->driver->oldest[process] =
            min64(repair.present->oldest[process], applier->driver->oldest[process]);
    applier->spares[0] = rejoins ? applier->driver : repair.present;
    applier->driver = rejoins ? repair.present : applier->driver;
    applier->state->repairs++;
    return rejoins;
}

/* A trial on a copy of the state costs far less than pairing. It compares only spans. */
static bool trial_finds_contradiction(Applier *applier)
{
    const KeyPresent present = applier->present;
    LiveDriver *trial = applier_spare(applier, 1);
    applier_load_key(applier, trial, applier->state->bytes);
    trial->reported.was_contradicted = false;
    applier->outlet = OUTLET_NONE;
    applier_feed(applier, trial, &applier->delivery);
    applier->outlet = OUTLET_SINK;
    applier->present = present;
    return trial->reported.was_contradicted || trial->detector->is_finished;
}

/* Whether the new rows can take back something that a preview has put in the live table. */
static bool may_contradict_live_rows(Applier *applier, const Survey *survey)
{
    const bool has_only_spans = !applier->driver->flow && !applier->monitor->binding->format.has_id;
    const bool takes_all_rows = survey->damages.count == 0 && !survey->purged &&
                                applier->present.ahead.first == MOMENT_FUTURE;
    if (applier->driver->reported.entries.count == 0)
        return false;
    return survey->wakes_retired_key ||
           (survey->first_time <= applier->present.shown &&
            (!has_only_spans || !takes_all_rows || trial_finds_contradiction(applier)));
}

/* The driver can still take the rows, so this repair needs neither a checkpoint nor the sources. */
static void feed_and_pair(Applier *applier, Survey *survey)
{
    Repair repair = {applier, survey, applier->driver};
    ReportedSolutions *reported = &applier->driver->reported;
    applier_require_owner(applier);
    find_known_times(&repair);
    EpisodePairing pairing = begin_pairing(&repair);
    reported->entries.count = reported->serials.count = 0;
    milestones_feed(applier, applier->delivery.rows, &applier->delivery, survey_admits, survey);
    end_pairing(&repair, &pairing, false);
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
    if ((row->flags & ROW_DELETED) && end > applier->replays_after)
        reorder_add(stream, row);
}

void repair_checkpoint_deleted_rows(Applier *applier, SlotSet processes, Moment cut)
{
    Repair repair = {applier, .present = applier->driver};
    key_source_open(&repair.source, applier);
    applier->driver = applier_spare(applier, 0);
    applier->outlet = OUTLET_NONE;
    milestones_go_back(applier, applier->state->bytes, cut);
    const Moment from = moment_next(applier->replays_after);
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
    milestones_save(applier, cut);
    /* Those that the replay has left on its way hold deleted rows from after their cuts. */
    checkpoints_delete(&applier->checkpoints, from, moment_previous(cut));
    key_source_close(&repair.source);
    applier->driver = repair.present;
    applier->outlet = OUTLET_SINK;
    applier->driver->milestones.last_checkpoint =
        max64(applier->driver->milestones.last_checkpoint, cut);
}

void repair_and_feed(Applier *applier, SlotSet purged)
{
    Survey survey = {.purged = purged};
    LiveDriver *driver = applier->driver;
    /* It may have had solutions before it was idle. */
    if (!applier->state->bytes)
        driver->milestones.final_before = moment_add(applier->maintenance->history.from,
                                                     -flow_plan_lead(applier->monitor->spec->flow));
    survey_rows(&survey, applier);
    if (survey.wakes_retired_key)
        applier->present.retired_at = MOMENT_FUTURE;
    if (survey.damages.count == 0 || repair_key(applier, &survey)) {
        if (may_contradict_live_rows(applier, &survey))
            feed_and_pair(applier, &survey);
        else
            milestones_feed(applier, applier->delivery.rows, &applier->delivery, survey_admits,
                            &survey);
    }
    host_free(survey.damages.items);
}
