/*
 * State refers to solutions by their ids, and those that are in the live table already must keep
 * theirs. So detection runs twice: a rehearsal, whose solutions are paired with the old ones, and
 * then for real. Writers need not be locked out: rows that the snapshot misses reach the new state
 * when their transactions commit.
 */
#include "pg/live/apply/rebuild.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/flow/cell_types.h"
#include "pg/live/apply/apply_keys.h"
#include "pg/live/apply/commit.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/input/poll.h"
#include "pg/live/repair/checkpointing.h"
#include "pg/live/repair/pairing.h"
#include "pg/live/repair/record.h"
#include "pg/live/store/queue_table.h"
#include "pg/scan/progress.h"
#include "pg/scan/recent_rows.h"

typedef struct Rebuild {
    RebuildRequest request;
    SolutionSink sink;
    Maintenance *maintenance; /* or NULL */
    ArrayBuildState *labels;  /* of the keys that were asked for */
    Pieces pieces;
    Retention retention;
    Pairing pairing;
    Record record;
    bool is_rehearsal;
    int64 number;       /* of the current solution */
    bool is_off_script; /* the key has declined a solution, which the rehearsal did not */
    int64 withheld;
} Rebuild;

static void note_label(Rebuild *rebuild, const char *label)
{
    accumArrayResult(rebuild->labels, CStringGetTextDatum(label), false, TEXTOID,
                     rebuild->labels->mcontext);
}

static void go_back_to_history(Applier *applier, const bytea *past)
{
    const Moment from = applier_history_from(applier);
    applier_load(applier->driver, past);
    live_find_floors(applier->driver, MOMENT_PAST, applier->floors);
    const Moment final_before = applier->driver->milestones.final_before;
    milestones_go_back(applier, applier->state->bytes, from);
    applier->driver->milestones.final_before = final_before;
    checkpoints_delete(&applier->checkpoints, from, MOMENT_FUTURE);
}

static bool begin_anew(Rebuild *rebuild, Applier *applier, const bytea *past)
{
    const bool is_whole = rebuild->request.kind == REBUILD_WHOLE;
    Milestones *milestones = &applier->driver->milestones;
    bool has_past = false;
    if (is_whole)
        has_past = retention_begin_key(&rebuild->retention, applier, past);
    else
        live_reset(applier->driver);
    if (rebuild->labels && rebuild->is_rehearsal)
        note_label(rebuild, applier->state->label);
    if (!applier->maintenance)
        return has_past;

    const Moment from = applier->maintenance->history.from;
    if (is_whole)
        live_find_floors(rebuild->retention.old, MOMENT_PAST, applier->floors);
    checkpoints_delete(&applier->checkpoints, MOMENT_PAST, MOMENT_FUTURE);
    milestones->final_before = !is_whole ? min64(from, rebuild->request.since)
                               : rebuild->retention.past.purged ? from
                                                                : MOMENT_PAST;
    if (is_whole && rebuild->retention.past.purged && from != MOMENT_PAST)
        milestones->unsaved_from = moment_previous(from);
    return has_past;
}

/* A value that seldom changes can be in force long after its row was purged. */
static bool is_known_only_by_checkpoints(const Rebuild *rebuild, const Applier *applier)
{
    const Recollection *known = &rebuild->request.recollection;
    return rebuild->request.kind == REBUILD_WHOLE && known->is_valid && known->saw_its_purges &&
           rebuild->pieces.is_last && applier->driver->flow && applier->state->bytes &&
           rebuild->retention.past.purged && !applier->delivery.processes;
}

static bool is_edit(const Rebuild *rebuild)
{
    return rebuild->request.kind == REBUILD_WHOLE && rebuild->request.recollection.is_edited;
}

static void begin_present(Rebuild *rebuild, Applier *applier)
{
    KeyPresent *present = &applier->present;
    present->ahead = NO_ROWS_AHEAD;
    if (is_edit(rebuild))
        record_edit(applier);
    if (rebuild->request.kind == REBUILD_PART)
        present->edited_at =
            min64(present->edited_at, moment_add(rebuild->request.since, -RECORD_MARGIN));
    if (rebuild->request.kind != REBUILD_HISTORY)
        present->history_from = MOMENT_PAST;
    if (rebuild->is_rehearsal)
        record_note_key(&rebuild->record, applier);
}

/* After the first piece, the stored states are the new ones. */
static bool begin_key(Applier *applier, const bytea *past)
{
    Rebuild *rebuild = applier->hooks->context;
    const bool is_history = rebuild->request.kind == REBUILD_HISTORY;
    rebuild->is_off_script = false;
    if (rebuild->pieces.is_first && applier->monitor->stored.is_maintained)
        begin_present(rebuild, applier);
    if (rebuild->pieces.is_first && !is_history && !is_known_only_by_checkpoints(rebuild, applier))
        return begin_anew(rebuild, applier, past);
    if (rebuild->pieces.is_first) {
        go_back_to_history(applier, past);
        return true;
    }
    applier_load(applier->driver, past);
    if (is_history)
        applier->replays_after = moment_previous(applier_history_from(applier));
    applier->unfinished_from = MOMENT_PAST;
    return true;
}

static int64 add_solution(Applier *applier, const Solution *solution)
{
    Rebuild *rebuild = applier->hooks->context;
    bool needs_update = false;
    if (rebuild->is_rehearsal) {
        solution_buffer_put(&rebuild->pairing.found, ++rebuild->number);
        return rebuild->number;
    }
    progress_add_solutions(1);
    int64 solution_id = rebuild->is_off_script
                            ? NO_SOLUTION_ID
                            : pairing_find(&rebuild->pairing, ++rebuild->number, &needs_update);
    if (needs_update)
        sink_update(applier->sink, solution_id);
    if (solution_id != NO_SOLUTION_ID)
        return solution_id;
    if (!rebuild->pieces.is_first || rebuild->request.kind != REBUILD_WHOLE ||
        !retention_doubts(&rebuild->retention, solution))
        return sink_add(applier->sink);
    rebuild->withheld++;
    rebuild->is_off_script = applier->monitor->spec->mode == MODE_FIRST;
    return NO_SOLUTION_ID;
}

static void update_solution(Applier *applier, int64 solution_id)
{
    Rebuild *rebuild = applier->hooks->context;
    if (rebuild->is_rehearsal)
        solution_buffer_put(&rebuild->pairing.found, solution_id);
    else
        sink_update(applier->sink, solution_id);
}

static void replay(void *context)
{
    Rebuild *rebuild = context;
    Pieces *pieces = &rebuild->pieces;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel replay", ALLOCSET_DEFAULT_SIZES);
    rebuild->number = 0;
    while (pieces_next(pieces)) {
        MemoryContext caller = MemoryContextSwitchTo(memory);
        StateTable table = state_table_open(rebuild->retention.monitor, true);
        Applier *applier = applier_new(&rebuild->sink, pieces->load, &table, rebuild->maintenance);
        applier->hooks =
            &(ApplyHooks){begin_key,
                          add_solution,
                          update_solution,
                          rebuild,
                          pieces->is_first || (pieces->is_last && rebuild->maintenance),
                          rebuild->request.keys};
        applier->delivery.is_partial = rebuild->maintenance && !pieces->is_last;
        applier->delivery.updates_ongoing = pieces->is_last;
        applier_set_advance(applier, MOMENT_PAST,
                            pieces->is_last ? rebuild->retention.advanced : MOMENT_PAST);
        rebuild->retention.old = NULL;
        applier_visit_keys(applier);
        state_table_close(&table);
        MemoryContextSwitchTo(caller);
        MemoryContextReset(memory);
    }
    pieces_rewind(pieces);
    MemoryContextDelete(memory);
}

static bool has_solutions(const Monitor *monitor)
{
    SPI_connect();
    spi_check(SPI_execute(psprintf("SELECT FROM %s LIMIT 1", monitor->live.name), true, 0));
    bool found = SPI_processed > 0;
    SPI_finish();
    return found;
}

static void read_sources(void *context, Load *load)
{
    load_sources(load, FAIL_TO_SERIALIZE);
    progress_set_phase(PHASE_DETECTING);
}

static void rehearse_and_pair(Rebuild *rebuild)
{
    const RebuildRequest *request = &rebuild->request;
    const Monitor *monitor = rebuild->retention.monitor;
    const bool is_whole = request->kind == REBUILD_WHOLE;
    const Maintenance before = rebuild->maintenance ? *rebuild->maintenance : (Maintenance){0};
    rebuild->pairing.found = (SolutionBuffer){&monitor->live, CurrentResourceOwner,
                                              tuplestore_begin_heap(false, false, work_mem)};
    if (request->keys) {
        rebuild->labels = initArrayResult(TEXTOID, CurrentMemoryContext, true);
        FOR_EACH (key, *request->keys)
            note_label(rebuild, value_print(monitor->binding->key, *key));
    }
    rebuild->record =
        (Record){CurrentMemoryContext, is_edit(rebuild) ? before.history.newest : MOMENT_PAST};
    rebuild->is_rehearsal = true;
    rehearse(replay, rebuild);
    rebuild->is_rehearsal = false;
    /* The real run must stop for the same checkpoints, to find the solutions in the same order. */
    if (rebuild->maintenance)
        *rebuild->maintenance = before;

    const Datum recalled_keys = is_whole ? retention_recalled_keys(&rebuild->retention) : 0;
    if (is_whole && !monitor->live.has_episodes && !monitor->spec->flow) {
        pairing_run(&rebuild->pairing, &rebuild->sink, rebuild->retention.kept_before,
                    recalled_keys);
        return;
    }
    pairing_run_by_episodes(
        &rebuild->pairing,
        (EpisodePairing){
            &rebuild->sink, .since = is_whole ? MOMENT_PAST : request->since,
            .keys = request->keys ? makeArrayResult(rebuild->labels, CurrentMemoryContext) : 0,
            .kept_before = is_whole ? rebuild->retention.kept_before : MOMENT_PAST,
            .recalled_keys = recalled_keys, .record_of = record_until,
            .record_context = &rebuild->record, .is_edit = is_edit(rebuild),
            .is_as_advanced = true});
}

/* Checkpoints know of purged rows, so a monitor that can trust them need not guess what is gone. */
static bool can_go_back_to_history(const Rebuild *rebuild)
{
    const Recollection *known = &rebuild->request.recollection;
    return known->is_valid && known->whole_before != MOMENT_PAST &&
           history_read(&rebuild->retention.monitor->stored).from != MOMENT_PAST;
}

static void begin_maintenance(Rebuild *rebuild)
{
    RebuildRequest *request = &rebuild->request;
    const Retention *retention = &rebuild->retention;
    const Duration memory = flow_plan_memory(retention->monitor->spec->flow);
    rebuild->maintenance = NEW(Maintenance);
    rebuild->maintenance->lists_future =
        request->kind != REBUILD_HISTORY && !is_polled(retention->monitor);
    rebuild->maintenance->finds_recent_log =
        retention->monitor->stored.has_clock &&
        sources_have_recent_row(rebuild->pieces.binding, monitor_now());
    History *history = &rebuild->maintenance->history;
    *history = history_read(&retention->monitor->stored);
    if (is_polled(retention->monitor))
        history->last_start = request->keys
                                  ? poll_last_start(retention->monitor)
                                  : poll_last_start_anew(retention->monitor, retention->advanced);
    if (request->kind == REBUILD_HISTORY)
        history->from = request->since;
    else if (request->kind == REBUILD_WHOLE && can_go_back_to_history(rebuild))
        request->kind = REBUILD_HISTORY;
    else if (request->kind == REBUILD_WHOLE && retention->past.purged)
        history_begin_at(history, retention_purged_before(retention));
    if (request->kind == REBUILD_HISTORY)
        request->since = moment_add(history->from, memory);
    history_note(history, retention->advanced);
}

static void read_and_replay(void *context)
{
    Rebuild *rebuild = context;
    const RebuildRequest *request = &rebuild->request;
    XactBuffer *buffer = rebuild->sink.buffer;
    const Monitor *monitor = buffer->monitor;
    /* Binding locks the sources, and writers take those locks before the monitor's. */
    const Binding *binding = binding_new(monitor->spec);
    if (is_polled(monitor))
        poll_lock_sources(monitor);
    Selection selection = selection_of_all(binding);
    selection.processes = monitor->processes;
    selection.keys = request->keys;
    FOR_SLOTS (process, request->kind == REBUILD_HISTORY ? selection.processes : 0)
        selection.cuts[process].from = request->since;
    monitor_lock(monitor, LOCK_ALL_KEYS);
    const char *fault = live_table_hold(&monitor->live, AccessShareLock);
    if (fault)
        RAISE(FAULT_UNKNOWN, fault);
    if (monitor->live.has_episodes)
        live_table_complete_rows(&monitor->live, monitor->spec);
    rebuild->retention.advanced = monitor_advance_row(monitor, MOMENT_PAST);

    PushActiveSnapshot(request->snapshot ? request->snapshot : GetLatestSnapshot());
    if (!request->snapshot)
        queue_clear(monitor, GetActiveSnapshot(), &buffer->notifications, xact_tag());
    rebuild->pieces = (Pieces){binding, &selection, read_sources};
    if (request->kind == REBUILD_WHOLE && !can_go_back_to_history(rebuild))
        retention_survey(&rebuild->retention, &rebuild->pieces);
    else if (request->kind == REBUILD_PART && !request->keys && request->since == MOMENT_PAST)
        retention_forget(monitor);
    if (monitor->stored.is_maintained)
        begin_maintenance(rebuild);
    if (request->kind != REBUILD_WHOLE || has_solutions(monitor))
        rehearse_and_pair(rebuild);
    replay(rebuild);
    pairing_close(&rebuild->pairing);
    if (is_polled(monitor) && !request->keys)
        poll_start_over(monitor, &rebuild->pieces, rebuild->retention.advanced,
                        &rebuild->maintenance->history);
    pieces_close(&rebuild->pieces);
    PopActiveSnapshot();
    if (rebuild->maintenance)
        history_store(&rebuild->maintenance->history);
    if (rebuild->sink.is_quiet)
        sink_report_ongoing(&rebuild->sink);
}

int64 monitor_rebuild(Monitor *monitor, const RebuildRequest *request)
{
    XactBuffer *buffer = xact_for(monitor);
    Rebuild rebuild = {*request, sink_new(buffer, NULL),
                       .retention = {monitor, request->recollection}};
    rebuild.sink.is_revising = true;
    rebuild.sink.is_quiet = request->is_first && monitor->stored.is_maintained;
    xact_discard(buffer);
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    buffer->busy_since = GetCurrentSubTransactionId();
    progress_run(monitor->spec, read_and_replay, &rebuild);
    buffer->busy_since = InvalidSubTransactionId;
    become_caller(caller);
    xact_list_misses(buffer);
    sink_warn_readers(&rebuild.sink);
    if (rebuild.withheld > 0)
        ereport(NOTICE,
                errmsg(INT64_FORMAT
                       " %s not added, since purged rows may be the only reason for %s",
                       rebuild.withheld, rebuild.withheld == 1 ? "solution was" : "solutions were",
                       rebuild.withheld == 1 ? "it" : "them"),
                errhint("predrel.detect shows what the remaining rows alone give."));
    return rebuild.sink.added;
}
