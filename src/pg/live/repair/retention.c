#include "pg/live/repair/retention.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "core/flow/cell_types.h"
#include "core/window/scan_bounds.h"
#include "pg/common/extension.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/catalog/miss_reasons.h"
#include "pg/live/input/poll.h"
#include "pg/live/store/history.h"
#include "pg/live/store/load_walk.h"
#include "pg/live/store/marks.h"
#include "pg/live/store/oldest_rows.h"
#include "pg/rows/key_identity.h"
#include "pg/types/datums.h"

Recollection recollect(const Monitor *monitor, Datum types)
{
    Datum values[8];
    bool nulls[lengthof(values)];
    Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(SPI_execute_with_args(
        "SELECT (definition, sources) = (predrel._without_sources(d), predrel._sources(d)), "
        " (SELECT coalesce(horizon, 'infinity') FROM predrel.status WHERE spec = $1), "
        " types = $2 AND alterations = 0, coalesce(withdrawn, 'infinity'), missed, updated, "
        " CASE WHEN predrel._is_intact(m.id) THEN coalesce(whole, 'infinity') ELSE '-infinity' END,"
        " alterations = 0 AND sources = predrel._sources(d) "
        "FROM predrel._monitor m, predrel._definition($1) d, LATERAL (SELECT "
        " count(*) FILTER (WHERE reason = ANY ($4)) AS alterations, "
        " min(lower(t)) FILTER (WHERE reason = ANY ($5)) AS withdrawn, "
        " min(coalesce(lower(t), '-infinity')) AS whole, "
        " range_agg(t) FILTER (WHERE reason = ANY ($6) AND stamp NOTNULL) AS missed, "
        " range_agg(t) FILTER (WHERE reason = ANY ($7) AND stamp NOTNULL) AS updated "
        " FROM predrel._missed, "
        "  tstzrange(predrel.start_earliest(stamp), predrel.start_latest(stamp), '[]') t "
        " WHERE monitor = m.id AND reason = ANY ($3)) x WHERE spec = $1",
        7,
        (Oid[]){TEXTOID, TEXTOID, TEXTARRAYOID, TEXTARRAYOID, TEXTARRAYOID, TEXTARRAYOID,
                TEXTARRAYOID},
        (Datum[]){CStringGetTextDatum(monitor->stored.name), types,
                  miss_reasons_with(EFFECT_LASTING), miss_reasons_with(EFFECT_SOURCE_ALTERED),
                  miss_reasons_with(EFFECT_ROW_WITHDRAWN), miss_reasons_with(EFFECT_ROW_UNUSED),
                  miss_reasons_with(EFFECT_ROW_CHANGED)},
        NULL, false, 0));
    ASSERT(SPI_processed == 1);
    heap_deform_tuple(SPI_copytuple(SPI_tuptable->vals[0]), SPI_tuptable->tupdesc, values, nulls);
    SPI_finish();
    become_caller(caller);
    bool is_same_spec = DatumGetBool(values[0]);
    return (Recollection){is_same_spec && DatumGetBool(values[2]),
                          !is_same_spec && monitor->stored.is_maintained,
                          is_same_spec || monitor->fault ? NULL : monitor,
                          DatumGetTimestampTz(values[3]),
                          DatumGetTimestampTz(values[1]),
                          values[4],
                          values[5],
                          monitor->stored.is_maintained ? DatumGetTimestampTz(values[6])
                                                        : MOMENT_PAST,
                          monitor->stored.is_maintained && DatumGetBool(values[7])};
}

static bool is_among(Datum starts, Moment time)
{
    return starts && DatumGetBool(OidFunctionCall2(F_MULTIRANGE_CONTAINS_ELEM, starts,
                                                   TimestampTzGetDatum(time)));
}

typedef struct FirstRows {
    const Monitor *monitor;
    Pieces pieces;
    Moment first[MAX_SLOTS];
    Moment first_end; /* only if it is polled */
} FirstRows;

static void note_end(void *context, Load *load, int process, Datum key, const Row *row)
{
    FirstRows *rows = context;
    if (row)
        rows->first_end = min64(rows->first_end, known_end(load, process, row));
}

/* Pieces follow one another in time, so the first one with rows of a process has its oldest. */
static void find_first_rows(Pieces *pieces, FirstRows *rows)
{
    Moment *first = rows->first;
    rows->first_end = MOMENT_FUTURE;
    SlotSet missing = binding_processes(pieces->binding);
    FOR_SLOTS (process, missing)
        first[process] = MOMENT_FUTURE;
    while (missing && pieces_next(pieces)) {
        if (is_polled(rows->monitor))
            load_walk(pieces->load, note_end, rows);
        RunReader *reader = load_read(pieces->load);
        SlotSet processes = reader->shared;
        do {
            FOR_SLOTS (process, processes | reader->keyed) {
                first[process] =
                    min64(first[process], run_reader_extent(reader, (int)process).first);
                missing &= ~SLOT_BIT(process);
            }
            processes = 0;
        } while (run_reader_next_key(reader));
    }
    pieces_rewind(pieces);
}

static void find_unedited_first_rows(void *context)
{
    FirstRows *rows = context;
    Caller caller = spec_become_owner(rows->monitor->spec, rows->monitor->stored.owner);
    rows->pieces.binding = binding_new(rows->monitor->spec);
    Selection selection = selection_of_all(rows->pieces.binding);
    rows->pieces.selection = &selection;
    find_first_rows(&rows->pieces, rows);
    pieces_close(&rows->pieces);
    become_caller(caller);
}

/* $3 has the starts of updated rows. */
static void query_live_table(const Retention *retention, const char *format, Moment first,
                             Moment second)
{
    Datum updated = retention->recollection.updated;
    int level = NewGUCNestLevel();
    setting_override("search_path", SAFE_SEARCH_PATH);
    spi_check(SPI_execute_with_args(
        psprintf(format, retention->monitor->live.name), 3,
        (Oid[]){TIMESTAMPTZOID, TIMESTAMPTZOID, TSTZMULTIRANGEOID},
        (Datum[]){TimestampTzGetDatum(first), TimestampTzGetDatum(second), updated},
        updated ? NULL : "  n", true, 0));
    AtEOXact_GUC(true, level);
}

/* One that no UPDATE explains. */
static bool has_solution_before(const Retention *retention, Moment time)
{
    SPI_connect();
    query_live_table(
        retention,
        "SELECT FROM %s live WHERE predrel.start_latest(span) < $1 AND ($3 && tstzrange("
        "predrel.start_earliest(span), predrel.start_latest(span), '[]')) IS NOT TRUE LIMIT 1",
        time, time);
    bool found = SPI_processed > 0;
    SPI_finish();
    return found;
}

static int compare_relics(const void *a, const void *b, void *unused)
{
    return strcmp(((const Relic *)a)->identity, ((const Relic *)b)->identity);
}

/* Of the solutions that reach into the remaining rows; in mode `first`, of all. */
static void find_relics(Retention *retention, Moment oldest_row)
{
    const Monitor *monitor = retention->monitor;
    ValueType *key_type = monitor->binding->key;
    MemoryContext memory = CurrentMemoryContext;
    SPI_connect();
    query_live_table(
        retention,
        "SELECT DISTINCT key, u.slot::int, u.part, ids[u.slot] "
        "FROM %s live, unnest(spans) WITH ORDINALITY u(part, slot) "
        "WHERE predrel.start_latest(u.part) < $1 AND NOT predrel.is_ongoing(u.part) AND "
        "predrel.end_latest(span) >= $2",
        retention->kept_before, monitor->spec->mode == MODE_FIRST ? MOMENT_PAST : oldest_row);
    MemoryContext connection = MemoryContextSwitchTo(memory);
    for (uint64 i = 0; i < SPI_processed; i++) {
        HeapTuple row = SPI_tuptable->vals[i];
        TupleDesc columns = SPI_tuptable->tupdesc;
        bool is_null;
        const char *label = SPI_getvalue(row, columns, 1);
        int slot = DatumGetInt32(SPI_getbinval(row, columns, 2, &is_null)) - 1;
        CHECK_FOR_INTERRUPTS();
        if (slot < monitor->plan->slot_count && !label == !key_type)
            PUSH(retention->relics) =
                (Relic){label ? key_identity(key_type, value_parse(key_type, label), label)
                              : NO_KEY_IDENTITY,
                        monitor->spec->pattern->process_of[slot],
                        *DatumGetSpan(SPI_getbinval(row, columns, 3, &is_null)),
                        SPI_getvalue(row, columns, 4), label ? label : ""};
    }
    MemoryContextSwitchTo(connection);
    SPI_finish();
    host_sort(retention->relics.items, retention->relics.count, sizeof(Relic), compare_relics,
              NULL);
}

static Moment earliest_of(const Moment *times, SlotSet processes)
{
    Moment earliest = MOMENT_FUTURE;
    FOR_SLOTS (process, processes)
        earliest = min64(earliest, times[process]);
    return earliest;
}

/*
 * Rows that last long can hide a purge. A maintained monitor's triggers have seen it. A polled one
 * knows of it if the row that ended first is gone.
 */
static Moment last_seen_purge(const Monitor *monitor, Moment first_end)
{
    const Moment seen =
        monitor->stored.is_maintained ? oldest_rows_last_purge(monitor) : MOMENT_PAST;
    return is_polled(monitor) && first_end != MOMENT_FUTURE &&
                   marks_read(monitor).first_end < first_end
               ? max64(seen, min64(first_end, history_read(&monitor->stored).from))
               : seen;
}

void retention_survey(Retention *retention, Pieces *pieces)
{
    const Monitor *monitor = retention->monitor;
    const Recollection *known = &retention->recollection;
    PurgedPast *past = &retention->past;
    /* Only the spec that took the rows can tell which are gone. */
    FirstRows rows = {known->unedited, {.read = pieces->read}};
    if (!rows.monitor || attempt(find_unedited_first_rows, &rows)) {
        rows.monitor = monitor;
        find_first_rows(pieces, &rows);
    }
    const Binding *binding = rows.monitor->binding;
    Duration error = 0;
    FOR_EACH (process, binding->spec->pattern->processes)
        error = max64(error, process->shaping.clock_error);
    Moment oldest_row = earliest_of(rows.first, binding_processes(binding));
    /* Of a monitor from 1.0.0, this is all that is known. */
    const Moment first_start =
        moment_add(moment_add(oldest_row, -error), -flow_plan_lead(rows.monitor->spec->flow));
    bool has_older_solution =
        has_solution_before(retention, min64(first_start, known->withdrawn_from));
    FOR_SLOTS (process, has_older_solution ? 0 : binding_processes(binding)) {
        Moment had = oldest_rows_read(monitor, rows.monitor->stored.sources[process]);
        if (is_among(known->updated, had))
            rows.first[process] = min64(rows.first[process], had);
    }
    Moment last_purge = oldest_row = earliest_of(rows.first, binding_processes(binding));

    past->purged = has_older_solution ? binding_processes(monitor->binding) : 0;
    FOR_SLOTS (process, binding_processes(monitor->binding))
        past->before[process] = oldest_row;
    FOR_EACH (source, binding->sources) {
        Moment own_oldest = earliest_of(rows.first, source->processes);
        if (oldest_rows_read(monitor, source->relation) >=
            min64(own_oldest, known->withdrawn_from)) {
            oldest_rows_reset(monitor, source->relation, MOMENT_FUTURE);
            continue;
        }
        FOR_SLOTS (process, binding_processes(monitor->binding)) {
            if (monitor->stored.sources[process] != source->relation)
                continue;
            past->purged |= SLOT_BIT(process);
            /* The solutions that rest on an emptied source go. Only its absence proves nothing. */
            if (own_oldest != MOMENT_FUTURE || (monitor->plan->witnesses & SLOT_BIT(process)))
                past->before[process] = own_oldest;
        }
        if (own_oldest != MOMENT_FUTURE)
            last_purge = max64(last_purge, own_oldest);
    }
    if (past->purged && oldest_row == MOMENT_FUTURE && known->horizon != MOMENT_FUTURE)
        oldest_rows_reset(monitor, monitor->live.relation, known->horizon);
    retention->emptied_at = oldest_rows_read(monitor, monitor->live.relation);
    retention->kept_before =
        min64(moment_ceiling(moment_widen(last_purge) + error), known->withdrawn_from);
    const Moment seen = last_seen_purge(monitor, rows.first_end);
    const bool is_hidden = seen > last_purge;
    if (is_hidden) {
        past->purged = binding_processes(monitor->binding);
        retention->kept_before = moment_add(seen, error);
    }
    /* A flow can't be given what was purged, so all that its windows reach is in doubt. */
    if (monitor->spec->flow || rows.monitor->spec->flow)
        retention->kept_before =
            past->purged ? moment_add(retention->kept_before, flow_plan_memory(monitor->spec->flow))
                         : MOMENT_PAST;
    else if (known->is_valid && past->purged && !is_hidden)
        find_relics(retention, oldest_row);
}

Moment retention_purged_before(const Retention *retention)
{
    if (retention->kept_before != MOMENT_FUTURE)
        return retention->recollection.saw_its_purges ? MOMENT_PAST : retention->kept_before;
    SPI_connect();
    query_live_table(retention, "SELECT coalesce(max(finish), $1) FROM %s WHERE finish < $2",
                     MOMENT_PAST, MOMENT_FUTURE);
    const Moment last = DatumGetTimestampTz(
        SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &(bool){false}));
    SPI_finish();
    return last == MOMENT_PAST ? last : moment_next(last);
}

void retention_forget(const Monitor *monitor)
{
    FOR_EACH (source, monitor->binding->sources)
        oldest_rows_reset(monitor, source->relation, MOMENT_FUTURE);
    oldest_rows_reset(monitor, monitor->live.relation, MOMENT_FUTURE);
    oldest_rows_reset(monitor, InvalidOid, MOMENT_FUTURE);
}

typedef struct OldState {
    Applier *applier;
    LiveDriver *driver;
    const bytea *bytes;
} OldState;

static void load_old_state(void *context)
{
    const OldState *state = context;
    applier_load_key(state->applier, state->driver, state->bytes);
}

static bool recall_solutions(const Retention *retention, const Applier *applier)
{
    const Relic wanted = {applier->state->identity};
    Relic *relics = retention->relics.items;
    Relic *relic = relics ? bsearch_arg(&wanted, relics, retention->relics.count, sizeof(Relic),
                                        compare_relics, NULL)
                          : NULL;
    bool recalled = false;
    while (relic && relic > relics && compare_relics(relic - 1, &wanted, NULL) == 0)
        relic--;
    for (; relic && relic < relics + retention->relics.count &&
           compare_relics(relic, &wanted, NULL) == 0;
         relic++) {
        const IdCodec *ids = &applier->load->ids->codecs[relic->process];
        Id id = relic->id && ids->type ? id_encode(ids, value_parse(ids->type, relic->id)) : NO_ID;
        relic->is_recalled = true;
        recalled |= purged_past_recall(&retention->past, applier->driver, relic->process,
                                       (TimeInterval){relic->span, id});
    }
    return recalled;
}

bool retention_begin_key(Retention *retention, Applier *applier, const bytea *old_state)
{
    PurgedPast *past = &retention->past;
    LiveDriver *driver = applier->driver;
    if (!retention->old)
        retention->old = applier_new_driver(applier);
    LiveDriver *old = retention->old;
    /* Rows from before the sources were emptied begin a new log, which has no past. */
    bool is_valid = retention->recollection.is_valid;
    FOR_SLOTS (process, retention->emptied_at == MOMENT_FUTURE ? 0 : applier->delivery.processes)
        is_valid &= run_reader_extent(applier->reader, (int)process).first >= retention->emptied_at;
    past->doubts_remnants = is_valid;
    /* A refresh is also the cure for damaged state. */
    if (!is_valid || !old_state || attempt(load_old_state, &(OldState){applier, old, old_state})) {
        live_reset(old);
        old_state = NULL;
    }

    live_reset(driver);
    bool has_solution = is_valid && recall_solutions(retention, applier);
    bool recalled = !driver->flow && purged_past_recall_state(past, driver, old, monitor_now());
    has_solution |= driver->flow && past->purged && old->detector->is_finished;
    driver->detector->is_finished |= has_solution && retention->monitor->spec->mode == MODE_FIRST;
    past->settled = !is_valid || old->detector->is_finished ? MOMENT_FUTURE
                    : applier->state->bytes && old_state    ? old->detector->next_end
                                                            : retention->advanced;
    purged_past_survey(past, driver->pattern, applier->delivery.rows, applier->delivery.processes);
    return has_solution || recalled;
}

Datum retention_recalled_keys(const Retention *retention)
{
    ArrayBuildState *keys = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    FOR_EACH (relic, retention->relics)
        if (relic->is_recalled && retention->monitor->spec->mode != MODE_FIRST)
            accumArrayResult(keys, CStringGetTextDatum(relic->label), false, TEXTOID,
                             CurrentMemoryContext);
    return makeArrayResult(keys, CurrentMemoryContext);
}

bool retention_doubts(const Retention *retention, const Solution *solution)
{
    const PatternPlan *plan = retention->monitor->plan;
    SlotSet unseen = 0;
    if (retention->monitor->spec->flow) {
        const Span span = solution_span(solution, plan->slot_count);
        return retention->past.doubts_remnants && span.end_hi < retention->past.settled &&
               moment_add(span.start_lo, -plan_witness_look_back(plan)) <= retention->kept_before &&
               retention->past.purged;
    }
    for (int slot = 0; slot < plan->slot_count && retention->past.purged; slot++) {
        const Process *process = &plan->pattern->processes.items[plan->pattern->process_of[slot]];
        if (solution->slots[slot] && is_among(retention->recollection.missed,
                                              moment_add(solution->slots[slot]->span.start_hi,
                                                         -process->shaping.clock_error)))
            unseen |= SLOT_BIT(slot);
    }
    return purged_past_doubts(&retention->past, plan, solution, unseen);
}
