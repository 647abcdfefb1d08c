#include "pg/live/catalog/live_table.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/common/guard.h"
#include "pg/common/role.h"
#include "pg/rows/slots_json.h"

#define ALL_COLUMNS "key, span, spans, ids, verdict, solution_id, start, finish, slots"
#define HAS_ID " WHERE solution_id OPERATOR(pg_catalog.=) $6"
/*
 * Beside an old snapshot, the row of an open episode has many versions. The newest tends to be the
 * last in the index, and an equality would have that read forwards.
 */
#define NEWEST_WITH_ID                                                                             \
    " WHERE solution_id OPERATOR(pg_catalog.>=) $6 AND solution_id OPERATOR(pg_catalog.<=) $6"     \
    " ORDER BY solution_id DESC LIMIT 1"
#define NEW_VALUES " SET span = $2, spans = $3, ids = $4, start = $7, finish = $8, slots = $9"

static const char *const column_names[BUFFER_COLUMNS] = {
    "key", "span", "spans", "ids", "verdict", "solution_id", "start", "finish", "slots"};

static Oid withdrawing = InvalidOid;

static TupleDesc describe_buffer(const Oid *types)
{
    TupleDesc description = CreateTemplateTupleDesc(BUFFER_COLUMNS);
    for (int i = 0; i < BUFFER_COLUMNS; i++)
        TupleDescInitEntry(description, (AttrNumber)(i + 1), column_names[i], types[i], -1, 0);
    return description;
}

static void set_column(TupleTableSlot *solution, int column, NullableDatum value)
{
    solution->tts_values[column] = value.value;
    solution->tts_isnull[column] = value.isnull;
}

void live_table_take_row(const LiveTable *table, Datum slots)
{
    const SolutionRow *row = table->row;
    for (int i = 0; i < SOLUTION_COLUMNS; i++)
        set_column(table->solution, i, (NullableDatum){row->values[i], row->nulls[i]});
    set_column(table->solution, SOLUTION_START, readable_start(row->span.start_lo));
    set_column(table->solution, SOLUTION_FINISH, readable_finish(row->finish));
    set_column(table->solution, SOLUTION_SLOTS, (NullableDatum){slots});
}

void live_table_take_slot(const LiveTable *table, const TupleTableSlot *solution)
{
    for (int i = 0; i < BUFFER_COLUMNS; i++)
        set_column(table->solution, i,
                   (NullableDatum){solution->tts_values[i], solution->tts_isnull[i]});
}

void solution_buffer_put(SolutionBuffer *buffer, int64 solution_id)
{
    TupleTableSlot *solution = buffer->table->solution;
    set_column(solution, SOLUTION_ID, (NullableDatum){Int64GetDatum(solution_id)});
    if (!buffer->rows) {
        /* Its file must outlast the subtransaction in which the first solution is found. */
        ResourceOwner caller = CurrentResourceOwner;
        CurrentResourceOwner = buffer->owner;
        buffer->rows = tuplestore_begin_heap(false, false, work_mem);
        CurrentResourceOwner = caller;
    }
    tuplestore_putvalues(buffer->rows, solution->tts_tupleDescriptor, solution->tts_values,
                         solution->tts_isnull);
}

void solution_buffer_register(const SolutionBuffer *buffer, const char *name)
{
    EphemeralNamedRelation relation = NEW(EphemeralNamedRelationData);
    relation->md = (EphemeralNamedRelationMetadataData){
        (char *)name, InvalidOid, buffer->table->solution->tts_tupleDescriptor,
        ENR_NAMED_TUPLESTORE, buffer->rows ? (double)tuplestore_tuple_count(buffer->rows) : 0};
    relation->reldata = buffer->rows;
    SPI_register_relation(relation);
}

void solution_buffer_walk(SolutionBuffer *buffer, SolutionUser use, void *context)
{
    if (!buffer->rows)
        return;
    TupleTableSlot *slot =
        MakeSingleTupleTableSlot(buffer->table->solution->tts_tupleDescriptor, &TTSOpsMinimalTuple);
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

static bool has_plain_column(const CatCList *columns, const char *name, Oid type)
{
    for (int i = 0; i < columns->n_members; i++) {
        Form_pg_attribute column = (Form_pg_attribute)GETSTRUCT(&columns->members[i]->tuple);
        if (namestrcmp(&column->attname, name) == 0)
            return column->atttypid == type && !column->attgenerated;
    }
    return false;
}

static void check_columns(const LiveTable *table, const Oid *types)
{
    CatCList *columns = SearchSysCacheList1(ATTNUM, ObjectIdGetDatum(table->relation));
    for (int i = 0; i < BUFFER_COLUMNS; i++)
        if (!has_plain_column(columns, column_names[i], types[i]))
            RAISE(FAULT_UNKNOWN, psprintf("column %s of %s is missing, or has another type",
                                          column_names[i], table->name));
    ReleaseSysCacheList(columns);
}

/* The index holds a key's hash, since a key can be longer than its entries. */
static char *select_rows_of_key(const LiveTable *table, const char *has_key)
{
    const char *rows = psprintf("SELECT " ALL_COLUMNS " FROM %s WHERE %s", table->name, has_key);
    return psprintf("%s AND finish IS NULL UNION ALL %s AND finish BETWEEN $7 AND $8", rows, rows);
}

static char *statement_text(const LiveTable *table, LiveStatement statement)
{
    switch (statement) {
    case STATEMENT_INSERT:
        return psprintf("INSERT INTO %s (" ALL_COLUMNS ") SELECT " ALL_COLUMNS " FROM solutions",
                        table->name);
    case STATEMENT_UPDATE_NEWEST:
        return psprintf("UPDATE %s" NEW_VALUES HAS_ID
                        " AND ctid OPERATOR(pg_catalog.=) (SELECT ctid FROM %s" NEWEST_WITH_ID ")",
                        table->name, table->name);
    case STATEMENT_UPDATE:
        return psprintf("UPDATE %s" NEW_VALUES HAS_ID, table->name);
    case STATEMENT_WITHDRAW:
        return psprintf("DELETE FROM %s" HAS_ID, table->name);
    case STATEMENT_READ_KEY:
        return select_rows_of_key(table, "hashtext(key) = hashtext($1) AND key = $1");
    case STATEMENT_READ_KEYLESS:
        return select_rows_of_key(table, "hashtext(key) IS NULL");
    default:
        return psprintf("SELECT " ALL_COLUMNS " FROM %s" NEWEST_WITH_ID, table->name);
    }
}

/* To plan a statement locks the table and takes memory, so that waits until it is needed. */
static SPIPlanPtr plan_of(const LiveTable *table, LiveStatement statement)
{
    SPIPlanPtr *plan = &unconstify(LiveTable *, table)->plans[statement];
    Oid types[BUFFER_COLUMNS];
    if (*plan)
        return *plan;
    for (int i = 0; i < BUFFER_COLUMNS; i++)
        types[i] = TupleDescAttr(table->solution->tts_tupleDescriptor, i)->atttypid;
    SPI_connect();
    solution_buffer_register(&(SolutionBuffer){table}, "solutions");
    *plan = spi_keep_plan(statement_text(table, statement),
                          statement == STATEMENT_INSERT ? 0 : BUFFER_COLUMNS, types);
    SPI_finish();
    return *plan;
}

void live_table_prepare(LiveTable *table, const Spec *spec, Oid owner)
{
    const char *name = quote_qualified_identifier("predrel_live", spec->name);
    *table = (LiveTable){spec->name, name, owner, live_table_find(spec->name)};
    const char *fault = live_table_hold(table, NoLock);
    List *sequences = fault ? NIL : getOwnedSequences(table->relation);
    if (list_length(sequences) != 1)
        RAISE(FAULT_UNKNOWN,
              fault ? fault : psprintf("solution_id is not the one identity column of %s", name));
    table->solution_ids = linitial_oid(sequences);
    table->row = solution_row_new(spec->pattern);

    const Oid intervalts = table->row->intervalts;
    Oid types[BUFFER_COLUMNS] = {TEXTOID,        intervalts,          get_array_type(intervalts),
                                 TEXTARRAYOID,   extension_verdict(), INT8OID,
                                 TIMESTAMPTZOID, TIMESTAMPTZOID,      JSONBOID};
    /* The update from an earlier release adds the last three. Until then, rows only queue. */
    if (extension_is_current())
        check_columns(table, types);
    table->slot_names = slot_names(spec->pattern);
    table->solution = MakeSingleTupleTableSlot(describe_buffer(types), &TTSOpsVirtual);
}

void live_table_release(LiveTable *table)
{
    for (int i = 0; i < STATEMENT_COUNT; i++)
        SPI_freeplan(table->plans[i]);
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

/* Returns the number of rows. */
static uint64 run_plan(const LiveTable *table, SPIPlanPtr plan, const TupleTableSlot *arguments,
                       SolutionBuffer *solutions)
{
    MemoryContext memory = CurrentMemoryContext;
    char nulls[BUFFER_COLUMNS];
    ASSERT(GetUserId() == table->owner && !live_table_hold(table, NoLock));
    bool may_see = client_may_see(table->owner);
    for (int i = 0; i < BUFFER_COLUMNS; i++)
        nulls[i] = arguments->tts_isnull[i] ? 'n' : ' ';
    SPI_connect();
    if (solutions)
        solution_buffer_register(solutions, "solutions");
    PG_TRY();
    {
        spi_check(SPI_execute_plan(plan, arguments->tts_values, nulls, false, 0));
    }
    PG_CATCH();
    {
        if (!may_see)
            rethrow_without_values(table, memory);
        PG_RE_THROW();
    }
    PG_END_TRY();
    uint64 count = SPI_processed;
    SPI_finish();
    return count;
}

void live_table_insert(const LiveTable *table, SolutionBuffer *solutions)
{
    if (solutions->rows)
        run_plan(table, plan_of(table, STATEMENT_INSERT), table->solution, solutions);
}

bool live_table_update(const LiveTable *table, const TupleTableSlot *solution)
{
    if (run_plan(table, plan_of(table, STATEMENT_UPDATE_NEWEST), solution, NULL) > 0)
        return true;
    /* The owner may have updated the row meanwhile, which moves it, or have a trigger skip it. */
    const bool exists = run_plan(table, plan_of(table, STATEMENT_FIND), solution, NULL) > 0;
    if (exists)
        run_plan(table, plan_of(table, STATEMENT_UPDATE), solution, NULL);
    return exists;
}

static const TupleTableSlot *only_id(const LiveTable *table, int64 solution_id)
{
    for (int i = 0; i < BUFFER_COLUMNS; i++)
        set_column(table->solution, i,
                   (NullableDatum){Int64GetDatum(solution_id), i != SOLUTION_ID});
    return table->solution;
}

void live_table_withdraw(const LiveTable *table, int64 solution_id)
{
    withdrawing = table->relation;
    PG_TRY();
    {
        run_plan(table, plan_of(table, STATEMENT_WITHDRAW), only_id(table, solution_id), NULL);
    }
    PG_FINALLY();
    {
        withdrawing = InvalidOid;
    }
    PG_END_TRY();
}

bool live_table_is_withdrawing(Oid relation)
{
    return withdrawing == relation;
}

/* Passes on what the last statement has read, and ends the connection. */
static void use_rows(const LiveTable *table, SolutionUser use, void *context)
{
    const SPITupleTable *rows = SPI_tuptable;
    TupleTableSlot *slot = MakeSingleTupleTableSlot(rows->tupdesc, &TTSOpsHeapTuple);
    for (int i = 0; i < BUFFER_COLUMNS; i++)
        if (SPI_gettypeid(rows->tupdesc, i + 1) !=
            TupleDescAttr(table->solution->tts_tupleDescriptor, i)->atttypid)
            RAISE(FAULT_UNKNOWN, psprintf("a column of %s has changed its type", table->name));
    for (uint64 i = 0; i < rows->numvals; i++) {
        slot_getallattrs(ExecStoreHeapTuple(rows->vals[i], slot, false));
        use(context, slot);
    }
    ExecDropSingleTupleTableSlot(slot);
    SPI_finish();
}

void live_table_find_row(const LiveTable *table, int64 solution_id, SolutionUser use, void *context)
{
    SPI_connect();
    spi_check(SPI_execute_plan(plan_of(table, STATEMENT_FIND),
                               only_id(table, solution_id)->tts_values, "nnnnn nnn", false, 1));
    use_rows(table, use, context);
}

void live_table_walk_ongoing(const LiveTable *table, SolutionUser use, void *context)
{
    SPI_connect();
    spi_check(SPI_execute(
        psprintf("SELECT " ALL_COLUMNS " FROM %s WHERE finish IS NULL", table->name), false, 0));
    use_rows(table, use, context);
}

SolutionBuffer live_table_read_key(const LiveTable *table, Datum key, Moment first, Moment last)
{
    const NullableDatum arguments[BUFFER_COLUMNS] = {
        [SOLUTION_KEY] = {key},
        [SOLUTION_START] = {TimestampTzGetDatum(first)},
        [SOLUTION_FINISH] = {TimestampTzGetDatum(last)}};
    const SolutionBuffer found = {table, CurrentResourceOwner,
                                  tuplestore_begin_heap(false, false, work_mem)};
    SPI_connect();
    spi_select_into(found.rows, plan_of(table, key ? STATEMENT_READ_KEY : STATEMENT_READ_KEYLESS),
                    arguments, table->solution->tts_tupleDescriptor,
                    "a column of the live table has another type");
    SPI_finish();
    return found;
}

bool live_table_has_rows(const LiveTable *table)
{
    SPI_connect();
    spi_check(SPI_execute(psprintf("SELECT FROM %s LIMIT 1", table->name), false, 0));
    const bool found = SPI_processed > 0;
    SPI_finish();
    return found;
}

void live_table_complete_rows(const LiveTable *table, const Spec *spec)
{
    StringInfoData slots;
    initStringInfo(&slots);
    for (int slot = 0; slot < spec->pattern->slot_count; slot++) {
        const Origin *origin = &spec->origins[spec->pattern->process_of[slot]];
        appendStringInfo(&slots, " || predrel._slot_json(%s, spans[%d], ids[%d], %s)",
                         quote_literal_cstr(table->slot_names[slot]), slot + 1, slot + 1,
                         origin->expressions[ROLE_ID] ? "true" : "false");
    }
    int level = NewGUCNestLevel();
    setting_override("search_path", SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(
        SPI_execute(psprintf("UPDATE %s SET start = predrel._readable_start(span), "
                             "finish = predrel._readable_finish(span), slots = '{}'::jsonb %s "
                             "WHERE slots IS NULL",
                             table->name, slots.data),
                    false, 0));
    SPI_finish();
    AtEOXact_GUC(true, level);
}
