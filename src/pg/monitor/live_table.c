#include "pg/monitor/live_table.h"

#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/sequence.h"
#include "funcapi.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/common/extension.h"

static TupleDesc describe_buffer(const SolutionRow *row)
{
    static const char *const names[] = {"key", "span", "spans", "ids", "verdict", "solution_id"};
    Oid types[] = {TEXTOID,      row->intervalts,     get_array_type(row->intervalts),
                   TEXTARRAYOID, extension_verdict(), INT8OID};
    TupleDesc description = CreateTemplateTupleDesc(lengthof(names));
    for (size_t i = 0; i < lengthof(names); i++)
        TupleDescInitEntry(description, (AttrNumber)(i + 1), names[i], types[i], -1, 0);
    return description;
}

void solution_buffer_put(SolutionBuffer *buffer, int64 solution_id)
{
    SolutionRow *row = buffer->monitor->row;
    row->values[SOLUTION_COLUMNS] = Int64GetDatum(solution_id);
    row->nulls[SOLUTION_COLUMNS] = false;
    if (!buffer->rows) {
        /* Its file must outlast the subtransaction in which the first solution is found. */
        ResourceOwner caller = CurrentResourceOwner;
        CurrentResourceOwner = buffer->owner;
        buffer->rows = tuplestore_begin_heap(false, false, work_mem);
        CurrentResourceOwner = caller;
    }
    tuplestore_putvalues(buffer->rows, buffer->monitor->row_description, row->values, row->nulls);
}

void solution_buffer_register(const SolutionBuffer *buffer)
{
    EphemeralNamedRelation relation = NEW(EphemeralNamedRelationData);
    relation->md = (EphemeralNamedRelationMetadataData){
        "solutions", InvalidOid, buffer->monitor->row_description, ENR_NAMED_TUPLESTORE,
        buffer->rows ? (double)tuplestore_tuple_count(buffer->rows) : 0};
    relation->reldata = buffer->rows;
    SPI_register_relation(relation);
}

void solution_buffer_walk(SolutionBuffer *buffer,
                          void (*use)(void *context, TupleTableSlot *solution), void *context)
{
    if (!buffer->rows)
        return;
    TupleTableSlot *slot =
        MakeSingleTupleTableSlot(buffer->monitor->row_description, &TTSOpsMinimalTuple);
    tuplestore_select_read_pointer(buffer->rows, 0);
    while (tuplestore_gettupleslot(buffer->rows, true, false, slot)) {
        slot_getallattrs(slot);
        use(context, slot);
    }
    ExecDropSingleTupleTableSlot(slot);
}

void solution_buffer_clear(SolutionBuffer *buffer)
{
    if (buffer->rows)
        tuplestore_end(buffer->rows);
    buffer->rows = NULL;
}

Oid live_table_find(const char *spec)
{
    return get_relname_relid(spec, get_namespace_oid("predrel_live", false));
}

void live_table_prepare(Monitor *monitor)
{
    const char *name = quote_qualified_identifier("predrel_live", monitor->name);
    monitor->live_table = live_table_find(monitor->name);
    monitor->relations = lappend_oid(monitor->relations, monitor->live_table);
    List *sequences =
        OidIsValid(monitor->live_table) ? getOwnedSequences(monitor->live_table) : NIL;
    if (list_length(sequences) != 1)
        RAISE(FAULT_UNKNOWN,
              psprintf("table %s is missing, or solution_id is not its one identity column", name));
    monitor->solution_ids = linitial_oid(sequences);
    monitor->row = solution_row_new(monitor->spec->pattern);
    monitor->row_description = describe_buffer(monitor->row);

    Oid intervalts = monitor->row->intervalts;
    SPI_connect();
    solution_buffer_register(&(SolutionBuffer){monitor});
    monitor->insert = spi_keep_plan(
        psprintf(
            "INSERT INTO %s (key, span, spans, ids, verdict, solution_id) SELECT * FROM solutions",
            name),
        0, NULL);
    monitor->update =
        spi_keep_plan(psprintf("UPDATE %s SET span = $1, spans = $2, ids = $3 WHERE solution_id "
                               "OPERATOR(pg_catalog.=) $4",
                               name),
                      4, (Oid[]){intervalts, get_array_type(intervalts), TEXTARRAYOID, INT8OID});
    monitor->withdraw =
        spi_keep_plan(psprintf("DELETE FROM %s WHERE solution_id OPERATOR(pg_catalog.=) $1", name),
                      1, (Oid[]){INT8OID});
    SPI_finish();
}

/* nextval would change the writer's lastval(), and nothing can set that back. setval does not. */
int64 live_table_next_id(const Monitor *monitor)
{
    Datum sequence = ObjectIdGetDatum(monitor->solution_ids);
    LockDatabaseObject(RelationRelationId, monitor->solution_ids, 0, ExclusiveLock);
    Relation relation = relation_open(monitor->solution_ids, RowExclusiveLock);
    Buffer buffer = ReadBuffer(relation, 0);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    Page page = BufferGetPage(buffer);
    const HeapTupleHeaderData *row =
        (HeapTupleHeader)PageGetItem(page, PageGetItemId(page, FirstOffsetNumber));
    const FormData_pg_sequence_data *last =
        (const FormData_pg_sequence_data *)((const char *)row + row->t_hoff);
    int64 id = (int64)((uint64)last->last_value + last->is_called);
    UnlockReleaseBuffer(buffer);
    relation_close(relation, NoLock);
    DirectFunctionCall2(setval_oid, sequence, Int64GetDatum(id));
    UnlockDatabaseObject(RelationRelationId, monitor->solution_ids, 0, ExclusiveLock);
    return id;
}

/* The messages of constraints name no values, and those that the owner raises are meant to be seen.
 */
static void rethrow_without_values(const Monitor *monitor, MemoryContext memory)
{
    MemoryContextSwitchTo(memory);
    ErrorData *error = CopyErrorData();
    int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
    bool keeps_message = category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
                         category == ERRCODE_PLPGSQL_ERROR || error_is_passing(error);
    FlushErrorState();
    ereport(ERROR, errcode(error->sqlerrcode),
            keeps_message
                ? errmsg("%s", error->message)
                : errmsg("the live table of spec \"%s\" refused a solution", monitor->name),
            errdetail_log("%s %s", error->message, error->detail ? error->detail : ""),
            errhint("Its owner can find the details in the server's log."));
}

static void run_plan(const Monitor *monitor, SPIPlanPtr plan, Datum *arguments,
                     SolutionBuffer *solutions)
{
    MemoryContext memory = CurrentMemoryContext;
    bool may_see = client_may_see(monitor->owner);
    SPI_connect();
    if (solutions)
        solution_buffer_register(solutions);
    PG_TRY();
    {
        spi_check(SPI_execute_plan(plan, arguments, NULL, false, 0));
    }
    PG_CATCH();
    {
        if (!may_see)
            rethrow_without_values(monitor, memory);
        PG_RE_THROW();
    }
    PG_END_TRY();
    SPI_finish();
}

void live_table_insert(const Monitor *monitor, SolutionBuffer *solutions)
{
    if (solutions->rows)
        run_plan(monitor, monitor->insert, NULL, solutions);
}

static void update_row(void *context, TupleTableSlot *solution)
{
    const Monitor *monitor = context;
    const Datum *row = solution->tts_values;
    run_plan(
        monitor, monitor->update,
        (Datum[]){row[SOLUTION_SPAN], row[SOLUTION_SPANS], row[SOLUTION_IDS], row[SOLUTION_ID]},
        NULL);
}

void live_table_update(const Monitor *monitor, SolutionBuffer *solutions)
{
    solution_buffer_walk(solutions, update_row, unconstify(Monitor *, monitor));
}

void live_table_withdraw(const Monitor *monitor, int64 solution_id)
{
    run_plan(monitor, monitor->withdraw, (Datum[]){Int64GetDatum(solution_id)}, NULL);
}
