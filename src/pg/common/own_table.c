#include "pg/common/own_table.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/common/extension.h"

#define MAX_COLUMNS 16
#define MAX_KEYS 4
/* A type whose OID varies. */
#define OUR_TYPE ANYOID

typedef struct OwnTableShape {
    const char *name;
    const char *index;
    Oid types[MAX_COLUMNS]; /* of the columns that every script has */
} OwnTableShape;

static const OwnTableShape shapes[] = {
    [TABLE_MONITOR] = {"_monitor",
                       "_monitor_pkey",
                       {TEXTOID, INT4OID, REGROLEOID, JSONBOID, REGCLASSARRAYOID, TEXTOID,
                        INTERVALOID, INTERVALOID, BOOLOID, BOOLOID, BOOLOID, INTERVALOID, INT4OID,
                        TIMESTAMPTZOID, BOOLOID}},
    [TABLE_STATE] = {"_state",
                     "_state_pkey",
                     {INT4OID, TEXTOID, TEXTOID, TIMESTAMPTZOID, BYTEAOID}},
    [TABLE_QUEUE] = {"_queue", "_queue_monitor_idx", {INT4OID, INT4OID, BYTEAOID}},
    [TABLE_MISSED] = {"_missed",
                      "_missed_monitor_idx",
                      {INT4OID, TEXTOID, TEXTOID, OUR_TYPE, TEXTOID, TEXTOID, TEXTOID,
                       TIMESTAMPTZOID}},
    [TABLE_OLDEST] = {"_oldest", "_oldest_idx", {INT4OID, REGCLASSOID, TIMESTAMPTZOID}},
    [TABLE_STATE_PART] = {"_state_part", "_state_part_pkey", {INT4OID, TEXTOID, INT8OID, BYTEAOID}},
    [TABLE_CHECKPOINT] = {"_checkpoint",
                          "_checkpoint_pkey",
                          {INT4OID, TEXTOID, TIMESTAMPTZOID, TIMESTAMPTZOID, BYTEAOID}},
    [TABLE_PRESENT] = {"_present",
                       "_present_idx",
                       {INT4OID, TIMESTAMPTZOID, TIMESTAMPTZOID, TIMESTAMPTZOID}},
    [TABLE_CHANGE] = {"_change",
                      "_change_pkey",
                      {INT4OID, INT8OID, TEXTOID, TIMESTAMPTZOID, INT8OID, TEXTOID, TIMESTAMPTZOID,
                       TIMESTAMPTZOID, JSONBOID}},
    [TABLE_DISMISSED] = {"_dismissed", "_dismissed_idx", {INT4OID, TEXTOID, TIMESTAMPTZOID}},
    [TABLE_WORKER] = {"_restart", "_restart_pkey", {OIDOID, INTERVALOID}},
};

OwnTable own_table_open(OwnTableId id, LOCKMODE lock)
{
    OwnTable table = {&shapes[id], table_open(extension_relation(shapes[id].name), lock)};
    TupleDesc columns = RelationGetDescr(table.relation);
    for (int i = 0; OidIsValid(table.shape->types[i]); i++) {
        Oid wanted = table.shape->types[i];
        if (i >= columns->natts || TupleDescAttr(columns, i)->atttypid !=
                                       (wanted == OUR_TYPE ? extension_type("intervalts") : wanted))
            ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                    errmsg("column %d of predrel.%s is not what this library expects", i + 1,
                           table.shape->name),
                    errhint("Install the library that belongs to the extension's version."));
    }
    return table;
}

void own_table_close(OwnTable *table)
{
    if (table->executor) {
        ExecResetTupleTable(table->executor->es_tupleTable, false);
        ExecCloseIndices(table->target);
        ExecCloseResultRelations(table->executor);
        FreeExecutorState(table->executor);
    }
    table_close(table->relation, NoLock);
}

static void set_keys(const OwnTable *table, ScanKeyData *keys, int count, const Datum *values)
{
    for (int i = 0; i < count; i++) {
        Oid type = table->shape->types[i];
        ScanKeyInit(&keys[i], (AttrNumber)(i + 1), BTEqualStrategyNumber,
                    type == TEXTOID   ? F_TEXTEQ
                    : type == INT4OID ? F_INT4EQ
                                      : F_OIDEQ,
                    values[i]);
    }
}

OwnScan own_scan_in_order(const OwnTable *table, int count, const Datum *values, int64 from,
                          int64 to, ScanDirection direction)
{
    ScanKeyData keys[MAX_KEYS];
    const AttrNumber next = (AttrNumber)(count + 1);
    const bool is_timed = table->shape->types[count] == TIMESTAMPTZOID;
    Relation index = index_open(extension_relation(table->shape->index), AccessShareLock);
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    set_keys(table, keys, count, values);
    ScanKeyInit(&keys[count], next, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
                Int64GetDatum(from));
    ScanKeyInit(&keys[count + 1], next, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
                Int64GetDatum(to));
    return (OwnScan){
        systable_beginscan_ordered(table->relation, index, snapshot, count + 2 * is_timed, keys),
        snapshot, index, direction};
}

OwnScan own_scan_begin(const OwnTable *table, Snapshot snapshot, int count, const Datum *values)
{
    ScanKeyData keys[MAX_KEYS];
    set_keys(table, keys, count, values);
    snapshot = RegisterSnapshot(snapshot ? snapshot : GetLatestSnapshot());
    return (OwnScan){systable_beginscan(table->relation, extension_relation(table->shape->index),
                                        true, snapshot, count, keys),
                     snapshot};
}

TupleTableSlot *own_scan_next(const OwnScan *scan)
{
    /* An index scan allocates as it goes, and the caller's memory may last for only one row. */
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(scan->scan));
    CHECK_FOR_INTERRUPTS();
    bool found = (scan->index ? systable_getnext_ordered(scan->scan, scan->direction)
                              : systable_getnext(scan->scan)) != NULL;
    MemoryContextSwitchTo(caller);
    if (!found)
        return NULL;
    slot_getallattrs(scan->scan->slot);
    return scan->scan->slot;
}

void own_scan_end(OwnScan *scan)
{
    if (scan->index) {
        systable_endscan_ordered(scan->scan);
        index_close(scan->index, NoLock);
    } else
        systable_endscan(scan->scan);
    UnregisterSnapshot(scan->snapshot);
    scan->scan = NULL;
}

bool own_row_is_ours(TupleTableSlot *row)
{
    return TransactionIdIsCurrentTransactionId(
        HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(row, false, NULL)->t_data));
}

/* Returns the caller's memory, for end_write. */
static MemoryContext begin_write(OwnTable *table)
{
    MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);
    if (!table->executor) {
        EState *executor = table->executor = CreateExecutorState();
        TupleDesc columns = RelationGetDescr(table->relation);
        MemoryContextSwitchTo(executor->es_query_cxt);
        table->target = makeNode(ResultRelInfo);
        InitResultRelInfo(table->target, table->relation, 0, NULL, 0);
        ExecOpenIndices(table->target, false);
        table->old_row =
            ExecInitExtraTupleSlot(executor, columns, table_slot_callbacks(table->relation));
        table->new_row = ExecInitExtraTupleSlot(executor, columns, &TTSOpsVirtual);
    }
    /* A trigger's function is looked up once, and keeps what it caches in the memory of that time.
     */
    MemoryContextSwitchTo(table->target->ri_TrigDesc ? table->executor->es_query_cxt
                                                     : GetPerTupleMemoryContext(table->executor));
    if (table->target->ri_TrigDesc)
        AfterTriggerBeginQuery();
    return caller;
}

static void end_write(OwnTable *table, MemoryContext caller)
{
    if (table->target->ri_TrigDesc)
        AfterTriggerEndQuery(table->executor);
    ExecClearTuple(table->new_row);
    ExecClearTuple(table->old_row);
    MemoryContextSwitchTo(caller);
    ResetPerTupleExprContext(table->executor);
}

static NullableDatum column_default(const OwnTable *table, int column)
{
    NullableDatum result = {0, true};
    Node *expression = TupleDescAttr(RelationGetDescr(table->relation), column)->atthasdef
                           ? build_column_default(table->relation, column + 1)
                           : NULL;
    if (expression)
        result.value = ExecEvalExpr(ExecPrepareExpr((Expr *)expression, table->executor),
                                    GetPerTupleExprContext(table->executor), &result.isnull);
    return result;
}

static void set_column(TupleTableSlot *row, int column, NullableDatum value)
{
    row->tts_values[column] = value.value;
    row->tts_isnull[column] = value.isnull;
}

void own_table_insert(OwnTable *table, int count, const NullableDatum *values)
{
    MemoryContext caller = begin_write(table);
    for (int i = 0; i < RelationGetNumberOfAttributes(table->relation); i++)
        set_column(table->new_row, i, i < count ? values[i] : column_default(table, i));
    ExecSimpleRelationInsert(table->target, table->executor, ExecStoreVirtualTuple(table->new_row));
    end_write(table, caller);
}

void own_table_update(OwnTable *table, ItemPointerData place, int first, int count,
                      const NullableDatum *values)
{
    MemoryContext caller = begin_write(table);
    TupleTableSlot *old = table->old_row;
    if (!table_tuple_fetch_row_version(table->relation, &place, SnapshotAny, old))
        elog(ERROR, "a row of predrel.%s is gone", table->shape->name);
    slot_getallattrs(old);
    for (int i = 0; i < RelationGetNumberOfAttributes(table->relation); i++)
        set_column(table->new_row, i,
                   i >= first && i < first + count
                       ? values[i - first]
                       : (NullableDatum){old->tts_values[i], old->tts_isnull[i]});
    ExecSimpleRelationUpdate(table->target, table->executor, NULL, old,
                             ExecStoreVirtualTuple(table->new_row));
    table->written = table->new_row->tts_tid;
    end_write(table, caller);
}

void own_table_delete(OwnTable *table, ItemPointerData place)
{
    MemoryContext caller = begin_write(table);
    table->old_row->tts_tid = place;
    ExecSimpleRelationDelete(table->target, table->executor, NULL, table->old_row);
    end_write(table, caller);
}
