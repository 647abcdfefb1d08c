/*
 * State refers to solutions by their ids, and those that are in the live table already must keep
 * theirs. So detection runs twice: first to let SQL pair its solutions with the old ones, then for
 * real. Writers need not be locked out: rows that the snapshot misses reach the new state when
 * their transactions commit.
 */
#include "pg/live/catch_up.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/tstoreReceiver.h"
#include "nodes/params.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/live/queue.h"
#include "pg/live/step.h"
#include "pg/source/progress.h"

enum { PAIR_NUMBER = 1, PAIR_SOLUTION_ID, PAIR_IS_SAME };

/* An old solution is paired with an equal one, or if it was ongoing, with one that starts alike. */
static const char *const pairing_sql =
    "WITH old AS (SELECT solution_id, span, key, spans, ids, ROW(key, spans, ids)::text AS whole "
    "             FROM %1$s), "
    "new AS (SELECT solution_id, key, spans, ids, ROW(key, spans, ids)::text AS whole "
    "        FROM solutions), "
    "same AS ( "
    "  SELECT n.solution_id AS number, o.solution_id "
    "  FROM (SELECT *, row_number() OVER alike AS copy FROM old "
    "        WINDOW alike AS (PARTITION BY whole COLLATE \"C\" ORDER BY solution_id)) o "
    "  JOIN (SELECT *, row_number() OVER alike AS copy FROM new "
    "        WINDOW alike AS (PARTITION BY whole COLLATE \"C\" ORDER BY solution_id)) n "
    "  USING (whole, copy)), "
    "unpaired AS ( "
    "  SELECT true AS is_old, solution_id, key, spans, ids FROM old "
    "  WHERE predrel.is_ongoing(span) "
    "    AND NOT EXISTS (SELECT FROM same WHERE same.solution_id = old.solution_id) "
    "  UNION ALL SELECT false, solution_id, key, spans, ids FROM new "
    "  WHERE NOT EXISTS (SELECT FROM same WHERE number = new.solution_id)), "
    "described AS ( "
    "  SELECT is_old, solution_id, "
    "    ROW(key, ids, ARRAY(SELECT predrel.start_earliest(s) FROM unnest(spans) s))::text starts "
    "  FROM unpaired), "
    "rest AS (SELECT *, row_number() OVER alike AS copy FROM described "
    "         WINDOW alike AS (PARTITION BY is_old, starts COLLATE \"C\" ORDER BY solution_id)), "
    "pairs AS ( "
    "  SELECT number, solution_id, true FROM same "
    "  UNION ALL SELECT n.solution_id, o.solution_id, false "
    "  FROM rest o JOIN rest n USING (starts, copy) WHERE o.is_old AND NOT n.is_old), "
    "gone AS (DELETE FROM %1$s l WHERE predrel.start_latest(span) >= $1 "
    "         AND NOT EXISTS (SELECT FROM pairs WHERE pairs.solution_id = l.solution_id)) "
    "SELECT * FROM pairs ORDER BY number";

typedef struct CatchUp {
    Monitor *monitor;
    Load *load;
    Moment advanced;
    int64 number; /* of the current solution */
    SolutionBuffer found;
    Tuplestorestate *pairs;
    TupleTableSlot *pair; /* the next one, or empty */
    int64 added;
} CatchUp;

static Follower *follow(CatchUp *catch_up, int64 (*add)(Follower *follower), StateTable *table)
{
    Follower *follower = follower_new(catch_up->monitor, catch_up->load);
    follower->delivery.advances_to = catch_up->advanced;
    follower->add = add;
    follower->add_context = catch_up;
    catch_up->number = 0;
    step_visit_keys(follower, table);
    follower_finish(follower);
    return follower;
}

static int64 list_solution(Follower *follower)
{
    CatchUp *catch_up = follower->add_context;
    solution_buffer_put(&catch_up->found, catch_up->monitor->row, ++catch_up->number);
    return catch_up->number;
}

static int64 write_solution(Follower *follower)
{
    CatchUp *catch_up = follower->add_context;
    TupleTableSlot *pair = catch_up->pair;
    bool is_null;
    progress_add_solutions(1);
    if (!pair || TTS_EMPTY(pair) ||
        DatumGetInt64(slot_getattr(pair, PAIR_NUMBER, &is_null)) != ++catch_up->number)
        return follower_add_solution(follower);
    int64 solution_id = DatumGetInt64(slot_getattr(pair, PAIR_SOLUTION_ID, &is_null));
    if (!DatumGetBool(slot_getattr(pair, PAIR_IS_SAME, &is_null)))
        live_table_update(catch_up->monitor, solution_id);
    tuplestore_gettupleslot(catch_up->pairs, true, false, pair);
    return solution_id;
}

/* Solutions that start before this can rest on rows that are gone, so they stay. */
static Moment first_replaceable(const Monitor *monitor, Moment oldest_row)
{
    Duration error = 0;
    FOR_EACH (process, monitor->spec->pattern->processes)
        error = max64(error, process->shaping.clock_error);
    return moment_ceiling(moment_widen(oldest_row) + error);
}

static void pair_solutions(CatchUp *catch_up, const char *table)
{
    static const Oid types[] = {INT8OID, INT8OID, BOOLOID};
    catch_up->found.rows = tuplestore_begin_heap(false, false, work_mem);
    Moment oldest = follow(catch_up, list_solution, NULL)->oldest;
    DestReceiver *receiver = CreateDestReceiver(DestTuplestore);
    TupleDesc description = CreateTemplateTupleDesc(lengthof(types));
    ParamListInfo parameters = makeParamList(1);
    for (size_t i = 0; i < lengthof(types); i++)
        TupleDescInitEntry(description, (AttrNumber)(i + 1), NULL, types[i], -1, 0);
    parameters->params[0] =
        (ParamExternData){TimestampTzGetDatum(first_replaceable(catch_up->monitor, oldest)), false,
                          PARAM_FLAG_CONST, TIMESTAMPTZOID};
    catch_up->pairs = tuplestore_begin_heap(false, false, work_mem);
    catch_up->pair = MakeSingleTupleTableSlot(description, &TTSOpsMinimalTuple);
    SetTuplestoreDestReceiverParams(receiver, catch_up->pairs, CurrentMemoryContext, false, NULL,
                                    NULL);

    int level = NewGUCNestLevel();
    /* The planner knows nothing of these sizes, and a nested loop would be quadratic. */
    setting_override("enable_nestloop", "off");
    setting_override("jit", "off");
    SPI_connect();
    solution_buffer_register(&catch_up->found, catch_up->monitor->row);
    SPI_execute_extended(psprintf(pairing_sql, table),
                         &(SPIExecuteOptions){.params = parameters, .dest = receiver});
    SPI_finish();
    AtEOXact_GUC(true, level);
    tuplestore_end(catch_up->found.rows);
    tuplestore_gettupleslot(catch_up->pairs, true, false, catch_up->pair);
}

static bool has_rows(const char *table)
{
    SPI_connect();
    SPI_execute(psprintf("SELECT FROM %s LIMIT 1", table), true, 0);
    bool found = SPI_processed > 0;
    SPI_finish();
    return found;
}

static void forget_state(const Monitor *monitor)
{
    StateTable table = state_table_open(monitor, true);
    state_begin_scan(&table);
    for (KeyState state; state_next_unwritten(&table, &state);
         pfree(unconstify(char *, state.identity))) {
        state_delete(&table, &state);
        host_free(unconstify(bytea *, state.bytes));
    }
    state_table_close(&table);
}

static void read_and_follow(void *context)
{
    CatchUp *catch_up = context;
    Monitor *monitor = catch_up->monitor;
    const char *live_table = quote_qualified_identifier("predrel_live", monitor->name);
    /* Binding locks the sources, and writers take those locks before the monitor's. */
    const Binding *binding = binding_new(monitor->spec);
    Selection selection = selection_of_all(binding);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    catch_up->advanced = monitor_advance_row(monitor, MOMENT_PAST);
    forget_state(monitor);

    PushActiveSnapshot(GetLatestSnapshot());
    queue_take(monitor, GetActiveSnapshot(), NULL, NULL);
    catch_up->load = load_sources(binding, &selection);
    progress_set_phase(PHASE_DETECTING);
    if (has_rows(live_table))
        pair_solutions(catch_up, live_table);

    StateTable table = state_table_open(monitor, true);
    catch_up->added = follow(catch_up, write_solution, &table)->added;
    state_table_close(&table);
    if (catch_up->pairs) {
        ExecDropSingleTupleTableSlot(catch_up->pair);
        tuplestore_end(catch_up->pairs);
    }
    load_close(catch_up->load);
    PopActiveSnapshot();
}

int64 monitor_catch_up(Monitor *monitor)
{
    CatchUp catch_up = {monitor};
    Inbox *inbox = inbox_for(monitor);
    inbox_discard(inbox);
    Caller caller = become_role(monitor->owner, NULL);
    inbox->busy_since = GetCurrentSubTransactionId();
    progress_run(monitor->spec, read_and_follow, &catch_up);
    inbox->busy_since = InvalidSubTransactionId;
    become_caller(caller);
    return catch_up.added;
}
