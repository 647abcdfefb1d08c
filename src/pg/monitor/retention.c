#include "pg/monitor/retention.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "pg/rows/key_identity.h"
#include "pg/monitor/oldest_rows.h"
#include "pg/types/datums.h"

/* Pieces follow one another in time, so the first one with rows of a process has its oldest. */
static void find_first_rows(Pieces *pieces, Moment *first)
{
    SlotSet missing = binding_processes(pieces->binding);
    FOR_SLOTS (process, missing)
        first[process] = MOMENT_FUTURE;
    while (missing && pieces_next(pieces)) {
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

static void query_live_table(const Monitor *monitor, const char *format, Moment first,
                             Moment second)
{
    int level = NewGUCNestLevel();
    setting_override("search_path", SAFE_SEARCH_PATH);
    spi_check(SPI_execute_with_args(
        psprintf(format, monitor->live.name), 2, (Oid[]){TIMESTAMPTZOID, TIMESTAMPTZOID},
        (Datum[]){TimestampTzGetDatum(first), TimestampTzGetDatum(second)}, NULL, true, 0));
    AtEOXact_GUC(true, level);
}

static bool has_solution_before(const Monitor *monitor, Moment time)
{
    SPI_connect();
    query_live_table(monitor, "SELECT FROM %s WHERE predrel.start_latest(span) < $1 LIMIT 1", time,
                     time);
    bool found = SPI_processed > 0;
    SPI_finish();
    return found;
}

static int compare_relics(const void *a, const void *b, void *unused)
{
    return strcmp(((const Relic *)a)->identity, ((const Relic *)b)->identity);
}

/* Those of the solutions that reach into the rows that are left. In mode `first`, the key's one
 * solution counts however old it is. */
static void find_relics(Retention *retention, Moment oldest_row)
{
    const Monitor *monitor = retention->monitor;
    ValueType *key_type = monitor->binding->key;
    MemoryContext memory = CurrentMemoryContext;
    SPI_connect();
    query_live_table(monitor,
                     "SELECT DISTINCT key, slot::int, part, ids[slot] FROM %s, unnest(spans) WITH "
                     "ORDINALITY u(part, slot) "
                     "WHERE predrel.start_latest(part) < $1 AND NOT predrel.is_ongoing(part) AND "
                     "predrel.end_latest(span) >= $2",
                     retention->kept_before,
                     monitor->spec->mode == MODE_FIRST ? MOMENT_PAST : oldest_row);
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
                        SPI_getvalue(row, columns, 4)};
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

void retention_survey(Retention *retention, Pieces *pieces)
{
    const Monitor *monitor = retention->monitor;
    PurgedPast *past = &retention->past;
    Moment first[MAX_SLOTS];
    Moment withdrawn_from = retention->recollection.withdrawn_from;
    Duration error = 0;
    find_first_rows(pieces, first);
    FOR_EACH (process, monitor->spec->pattern->processes)
        error = max64(error, process->shaping.clock_error);
    Moment oldest_row = earliest_of(first, binding_processes(monitor->binding));
    Moment last_purge = oldest_row;
    /* Of a monitor from 1.0.0, this is all that is known. */
    bool has_older_solution =
        has_solution_before(monitor, min64(moment_add(oldest_row, -error), withdrawn_from));

    FOR_EACH (source, monitor->binding->sources) {
        Moment own_oldest = earliest_of(first, source->processes);
        bool was_purged =
            oldest_rows_read(monitor, source->relation) < min64(own_oldest, withdrawn_from);
        /* If a source was emptied, the solutions that rest on it go. Only its absence proves
         * nothing. */
        SlotSet own_limit = !was_purged                   ? 0
                            : own_oldest == MOMENT_FUTURE ? monitor->plan->witnesses
                                                          : source->processes;
        FOR_SLOTS (process, source->processes)
            past->before[process] = own_limit & SLOT_BIT(process) ? own_oldest : oldest_row;
        past->purged |= was_purged || has_older_solution ? source->processes : 0;
        if (was_purged && own_oldest != MOMENT_FUTURE)
            last_purge = max64(last_purge, own_oldest);
    }
    past->doubts_remnants = retention->recollection.is_valid;
    retention->kept_before =
        min64(moment_ceiling(moment_widen(last_purge) + error), withdrawn_from);
    if (retention->recollection.is_valid && past->purged)
        find_relics(retention, oldest_row);
}

typedef struct OldState {
    LiveDriver *driver;
    const bytea *bytes;
} OldState;

static void load_old_state(void *context)
{
    const OldState *state = context;
    applier_load(state->driver, state->bytes);
}

static bool recall_solutions(const Retention *retention, const Applier *applier)
{
    const Relic wanted = {applier->state->identity};
    const Relic *relics = retention->relics.items;
    const Relic *relic = relics ? bsearch_arg(&wanted, relics, retention->relics.count,
                                              sizeof(Relic), compare_relics, NULL)
                                : NULL;
    bool recalled = false;
    while (relic && relic > relics && compare_relics(relic - 1, &wanted, NULL) == 0)
        relic--;
    for (; relic && relic < relics + retention->relics.count &&
           compare_relics(relic, &wanted, NULL) == 0;
         relic++) {
        const IdCodec *ids = &applier->load->ids->codecs[relic->process];
        Id id = relic->id && ids->type ? id_encode(ids, value_parse(ids->type, relic->id)) : NO_ID;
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
    /* A refresh is also the cure for damaged state. */
    if (!retention->recollection.is_valid || !old_state ||
        attempt(load_old_state, &(OldState){old, old_state})) {
        live_reset(old);
        old_state = NULL;
    }

    live_reset(driver);
    bool has_solution = recall_solutions(retention, applier);
    bool recalled = purged_past_recall_state(past, driver, old, GetCurrentTimestamp());
    driver->detector->is_finished |= has_solution && retention->monitor->spec->mode == MODE_FIRST;
    past->settled = !retention->recollection.is_valid || old->detector->is_finished ? MOMENT_FUTURE
                    : applier->state->bytes && old_state ? old->detector->next_end
                                                         : retention->advanced;
    purged_past_survey(past, driver->pattern, applier->delivery.rows, applier->delivery.processes);
    return has_solution || recalled;
}
