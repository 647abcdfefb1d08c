#include "pg/live/apply/rebuild.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/live/apply/apply_keys.h"
#include "pg/live/apply/evaluate_rows.h"
#include "pg/live/apply/fleet_step.h"
#include "pg/live/output/change_log.h"
#include "pg/live/repair/key_sleep.h"
#include "pg/live/repair/rebuild_key.h"
#include "pg/live/store/marks.h"
#include "pg/live/store/old_marks.h"
#include "pg/live/store/queue_table.h"
#include "pg/scan/progress.h"
#include "pg/scan/recent_rows.h"

static void read_sources(void *context, Load *load)
{
    load_sources(load, FAIL_TO_SERIALIZE);
    progress_set_phase(PHASE_DETECTING);
}

/* A monitor without a history learns from the newest rows where that begins. */
static void find_history(MonitorStep *step)
{
    History *history = &step->history;
    Pieces *pieces = &step->rebuild->pieces;
    while (pieces_next(pieces)) {
        RunReader *reader = load_read(pieces->load);
        for (SlotSet processes = reader->shared;; processes = reader->keyed) {
            FOR_SLOTS (process, processes) {
                const Moment last = run_reader_extent(reader, (int)process).last;
                if (last <= min64(history->clock, history->last_start))
                    history_note(history, last);
            }
            if (!run_reader_next_key(reader))
                break;
        }
    }
    pieces_rewind(pieces);
    history->from = history->keeps_from;
}

static void begin_history(MonitorStep *step)
{
    const Rebuild *rebuild = step->rebuild;
    History *history = &step->history;
    *history = history_read(&step->monitor->stored);
    history->from = rebuild->history_from;
    if (is_polled(step->monitor)) {
        const StoredMarks marks = marks_read(step->monitor);
        const bool has_polled = marks.exists && step->rebuild->advanced != MOMENT_PAST;
        history->last_start = has_polled || rebuild->keys
                                  ? marks.window.through
                                  : max64(step->rebuild->advanced, history->clock);
    }
    history_note(history, step->rebuild->advanced);
    if (history->from == MOMENT_PAST && (rebuild->has_live_rows || rebuild->trusts_states))
        find_history(step);
}

static void rebuild_vanished_keys(Applier *applier)
{
    const Monitor *monitor = applier->monitor;
    const Rebuild *rebuild = applier->step->rebuild;
    ArrayBuildState *groups = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ListCell *cell;
    foreach (cell, monitor->has_group_episodes ? rebuild->visited_groups : NIL)
        accumArrayResult(groups, nullable_text(lfirst(cell)).value, !lfirst(cell), TEXTOID,
                         CurrentMemoryContext);
    const Datum values[] = {
        Int32GetDatum(monitor->has_group_episodes ? 0 : monitor->stored.id),
        TimestampTzGetDatum(rebuild->has_since ? rebuild->since : MOMENT_FUTURE),
        rebuild->keys ? PointerGetDatum(keys_print(rebuild->keys, monitor->binding->key)) : 0,
        BoolGetDatum(monitor->binding->key != NULL), makeArrayResult(groups, CurrentMemoryContext)};
    const int level = NewGUCNestLevel();
    setting_override("search_path", SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(SPI_execute_with_args(
        psprintf("SELECT key FROM %s WHERE (finish IS NULL OR finish >= $2) AND ($3 IS NULL OR key "
                 "= ANY ($3)) "
                 "EXCEPT SELECT key FROM predrel._known_key WHERE monitor = $1 AND (key IS NOT "
                 "NULL) = $4 EXCEPT SELECT unnest($5)",
                 monitor->live.name),
        lengthof(values), (Oid[]){INT4OID, TIMESTAMPTZOID, TEXTARRAYOID, BOOLOID, TEXTARRAYOID},
        unconstify(Datum *, &values[0]), rebuild->keys ? NULL : "  n  ", false, 0));
    AtEOXact_GUC(true, level);
    const SPITupleTable *keys = SPI_tuptable;
    for (uint64 i = 0; i < keys->numvals; i++) {
        bool is_null;
        const Datum label = SPI_getbinval(keys->vals[i], keys->tupdesc, 1, &is_null);
        rebuild_vanished_key(applier, is_null ? 0 : label);
    }
    SPI_finish();
}

static void rebuild_piece(MonitorStep *step)
{
    Rebuild *rebuild = step->rebuild;
    const Pieces *pieces = &rebuild->pieces;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel replay", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    StateTable table = state_table_open(step->monitor, true);
    Applier *applier = applier_new(step->monitor, step, pieces->load, &table);
    if (rebuild->unedited)
        rebuild->unedited_applier = applier_new(
            rebuild->unedited, step, load_new(rebuild->unedited->binding, NULL, NULL), &table);
    applier->delivery.is_partial = !pieces->is_last;
    applier->delivery.updates_ongoing = pieces->is_last;
    applier_set_advance(applier, MOMENT_PAST,
                        pieces->is_last ? step->rebuild->advanced : MOMENT_PAST);
    applier_visit_keys(applier, NULL, NULL);
    state_table_close(&table);
    if (pieces->is_last && !rebuild->keys && !rebuild->is_first)
        fleet_forget_other_groups(step->monitor, rebuild->visited_groups);
    if (pieces->is_last && rebuild->has_live_rows && !rebuild->groups)
        rebuild_vanished_keys(applier);
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
}

/* A polled monitor marks the very rows that the rebuild has taken. */
static void mark_rows_anew(MonitorStep *step)
{
    const Monitor *monitor = step->monitor;
    const History *history = &step->history;
    Pieces *pieces = &step->rebuild->pieces;
    PollWindow window =
        poll_window(monitor, step->rebuild->advanced, min64(history->last_start, history->newest));
    /* The rebuild may have left out older rows, which would then seem to have come late. */
    window.from = max64(window.from, min64(history->from, window.through));
    SeenMarks *marks = marks_new(monitor, (PollWindow){MOMENT_PAST, MOMENT_PAST}, window);
    old_marks_delete(monitor, MOMENT_FUTURE);
    for (pieces_rewind(pieces); pieces_next(pieces);) {
        marks_add(marks, pieces->load);
        old_marks_add(monitor, pieces->load, history->keeps_from, MOMENT_PAST, window.from);
    }
    marks_store(marks, marks_read(monitor).checked_from);
}

static void prepare_live_table(const Monitor *monitor, Rebuild *rebuild)
{
    const char *fault = live_table_hold(&monitor->live, AccessShareLock);
    if (fault)
        RAISE(FAULT_UNKNOWN, fault);
    rebuild->has_live_rows = live_table_has_rows(&monitor->live);
    if (!rebuild->has_live_rows && rebuild->is_first)
        return;
    live_table_complete_rows(&monitor->live, monitor->spec);
    call_as_extension("SELECT predrel._index_live_table($1)", 1, (Oid[]){REGCLASSOID},
                      (Datum[]){ObjectIdGetDatum(monitor->live.relation)}, NULL);
}

static void read_and_rebuild(void *context)
{
    MonitorStep *step = context;
    Rebuild *rebuild = step->rebuild;
    const Monitor *monitor = step->monitor;
    /* Binding locks the sources, and writers take those locks before the monitor's. */
    const Binding *binding = binding_new(monitor->spec);
    if (is_polled(monitor))
        monitor_lock_sources(monitor);
    Selection selection = selection_of_all(binding);
    selection.processes = monitor->processes;
    selection.keys = rebuild->keys;
    monitor_lock(monitor, LOCK_ALL_KEYS);
    prepare_live_table(monitor, rebuild);
    rebuild->advanced = monitor_advance_row(monitor, MOMENT_PAST, &step->wakings);
    PushActiveSnapshot(rebuild->snapshot ? rebuild->snapshot : GetLatestSnapshot());
    if (!rebuild->snapshot)
        queue_clear(monitor, GetActiveSnapshot(), &step->sink.buffer->notifications, xact_tag());
    rebuild->pieces = (Pieces){.binding = binding,
                               .selection = &selection,
                               .read = read_sources,
                               .must_be_whole = spec_has_groups(monitor->spec)};
    begin_history(step);
    rebuild->finds_recent_log =
        monitor->stored.has_clock && sources_have_recent_row(binding, step->history.clock);
    while (pieces_next(&rebuild->pieces))
        rebuild_piece(step);
    if (is_polled(monitor) && !rebuild->keys)
        mark_rows_anew(step);
    pieces_close(&rebuild->pieces);
    PopActiveSnapshot();
    history_store(&step->history);
    key_sleep_end_step(step);
    if (step->sink.is_quiet)
        sink_report_ongoing(&step->sink);
}

int64 monitor_rebuild(XactBuffer *buffer, Rebuild rebuild)
{
    const Monitor *monitor = buffer->monitor;
    MonitorStep step = {.monitor = monitor,
                        .memory = CurrentMemoryContext,
                        .sink = sink_new(buffer, NULL),
                        .rebuild = &rebuild};
    step.sink.is_quiet = rebuild.is_first && monitor_reports_changes(monitor);
    xact_discard(buffer);
    step_become_owner(&step);
    buffer->busy_since = GetCurrentSubTransactionId();
    progress_run(monitor->spec, read_and_rebuild, &step);
    buffer->busy_since = InvalidSubTransactionId;
    become_caller(step.caller);
    xact_list_misses(buffer);
    sink_warn_readers(&step.sink);
    return step.sink.added;
}
