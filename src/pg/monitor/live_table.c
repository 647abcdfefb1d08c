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
#include "utils/syscache.h"

#include "pg/common/extension.h"
#include "pg/common/guard.h"
#include "pg/common/role.h"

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
    SolutionRow *row = buffer->table->row;
    row->values[SOLUTION_COLUMNS] = Int64GetDatum(solution_id);
    row->nulls[SOLUTION_COLUMNS] = false;
    if (!buffer->rows) {
        /* Its file must outlast the subtransaction in which the first solution is found. */
        ResourceOwner caller = CurrentResourceOwner;
        CurrentResourceOwner = buffer->owner;
        buffer->rows = tuplestore_begin_heap(false, false, work_mem);
        CurrentResourceOwner = caller;
    }
    tuplestore_putvalues(buffer->rows, buffer->table->row_description, row->values, row->nulls);
}

void solution_buffer_register(const SolutionBuffer *buffer)
{
    EphemeralNamedRelation relation = NEW(EphemeralNamedRelationData);
    relation->md = (EphemeralNamedRelationMetadataData){
        "solutions", InvalidOid, buffer->table->row_description, ENR_NAMED_TUPLESTORE,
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
        MakeSingleTupleTableSlot(buffer->table->row_description, &TTSOpsMinimalTuple);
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

/* Another role's table could bring triggers, which would run as this owner. */
static bool is_owners(const LiveTable *table)
{
    AclMode needed = ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE;
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table->relation));
    bool is_owned = row && ((Form_pg_class)GETSTRUCT(row))->relowner == table->owner;
    if (row)
        ReleaseSysCache(row);
    return is_owned &&
           pg_class_aclmask(table->relation, table->owner, needed, ACLMASK_ALL) == needed;
}

const char *live_table_hold(const LiveTable *table, LOCKMODE mode)
{
    if (mode != NoLock)
        LockRelationOid(table->relation, mode);
    return live_table_find(table->spec) == table->relation && is_owners(table)
               ? NULL
               : psprintf("table %s is missing, or the spec's owner does not own it or may not "
                          "change it",
                          table->name);
}

void live_table_prepare(LiveTable *table, const char *spec, Oid owner, const Pattern *pattern)
{
    const char *name = quote_qualified_identifier("predrel_live", spec);
    *table = (LiveTable){spec, name, owner, live_table_find(spec)};
    const char *fault = live_table_hold(table, NoLock);
    List *sequences = fault ? NIL : getOwnedSequences(table->relation);
    if (list_length(sequences) != 1)
        RAISE(FAULT_UNKNOWN,
              fault ? fault : psprintf("solution_id is not the one identity column of %s", name));
    table->solution_ids = linitial_oid(sequences);
    table->row = solution_row_new(pattern);
    table->row_description = describe_buffer(table->row);

    Oid intervalts = table->row->intervalts;
    SPI_connect();
    solution_buffer_register(&(SolutionBuffer){table});
    table->insert = spi_keep_plan(
        psprintf(
            "INSERT INTO %s (key, span, spans, ids, verdict, solution_id) SELECT * FROM solutions",
            name),
        0, NULL);
    table->update =
        spi_keep_plan(psprintf("UPDATE %s SET span = $1, spans = $2, ids = $3 WHERE solution_id "
                               "OPERATOR(pg_catalog.=) $4",
                               name),
                      4, (Oid[]){intervalts, get_array_type(intervalts), TEXTARRAYOID, INT8OID});
    table->withdraw =
        spi_keep_plan(psprintf("DELETE FROM %s WHERE solution_id OPERATOR(pg_catalog.=) $1", name),
                      1, (Oid[]){INT8OID});
    SPI_finish();
}

void live_table_release(LiveTable *table)
{
    SPI_freeplan(table->insert);
    SPI_freeplan(table->update);
    SPI_freeplan(table->withdraw);
}

/* nextval would change the writer's lastval(), and nothing can set that back. setval does not. */
int64 live_table_next_id(const LiveTable *table)
{
    Datum sequence = ObjectIdGetDatum(table->solution_ids);
    LockDatabaseObject(RelationRelationId, table->solution_ids, 0, ExclusiveLock);
    Relation relation = relation_open(table->solution_ids, RowExclusiveLock);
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
    UnlockDatabaseObject(RelationRelationId, table->solution_ids, 0, ExclusiveLock);
    return id;
}

/* Constraints name no values in their messages, and the owner's own are meant to be seen. */
static void rethrow_without_values(const LiveTable *table, MemoryContext memory)
{
    MemoryContextSwitchTo(memory);
    ErrorData *error = CopyErrorData();
    int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
    bool keeps_message = category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
                         category == ERRCODE_PLPGSQL_ERROR || error_is_passing(error);
    FlushErrorState();
    ereport(ERROR, errcode(error->sqlerrcode),
            keeps_message ? errmsg("%s", error->message)
                          : errmsg("the live table of spec \"%s\" refused a solution", table->spec),
            errdetail_log("%s %s", error->message, error->detail ? error->detail : ""),
            errhint("Its owner can find the details in the server's log."));
}

static void run_plan(const LiveTable *table, SPIPlanPtr plan, Datum *arguments,
                     SolutionBuffer *solutions)
{
    MemoryContext memory = CurrentMemoryContext;
    ASSERT(GetUserId() == table->owner && !live_table_hold(table, NoLock));
    bool may_see = client_may_see(table->owner);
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
            rethrow_without_values(table, memory);
        PG_RE_THROW();
    }
    PG_END_TRY();
    SPI_finish();
}

void live_table_insert(const LiveTable *table, SolutionBuffer *solutions)
{
    if (solutions->rows)
        run_plan(table, table->insert, NULL, solutions);
}

static void update_row(void *context, TupleTableSlot *solution)
{
    const LiveTable *table = context;
    const Datum *row = solution->tts_values;
    run_plan(
        table, table->update,
        (Datum[]){row[SOLUTION_SPAN], row[SOLUTION_SPANS], row[SOLUTION_IDS], row[SOLUTION_ID]},
        NULL);
}

void live_table_update(const LiveTable *table, SolutionBuffer *solutions)
{
    solution_buffer_walk(solutions, update_row, unconstify(LiveTable *, table));
}

void live_table_withdraw(const LiveTable *table, int64 solution_id)
{
    run_plan(table, table->withdraw, (Datum[]){Int64GetDatum(solution_id)}, NULL);
}
