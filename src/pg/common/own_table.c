#include "pg/common/own_table.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "rewrite/rewriteHandler.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "core/base/host.h"
#include "pg/common/extension.h"
#include "pg/common/invalidation.h"

#define MAX_COLUMNS 16
#define MAX_KEYS 6
/* A type whose OID varies. */
#define OUR_TYPE ANYOID
#define PLACE_COUNT 65536

#if PG_VERSION_NUM >= 160000
#define HEAP_UPDATE(relation, place, row, indexes) simple_heap_update(relation, place, row, indexes)
#else
#define HEAP_UPDATE(relation, place, row, indexes) simple_heap_update(relation, place, row)
#endif

typedef struct OwnTableShape {
    const char *name;
    const char *index;
    Oid types[MAX_COLUMNS]; /* of the columns that every script has */
    int key_count;          /* of its primary key, if rows are found by that */
    int other_indexes;
} OwnTableShape;

static const OwnTableShape shapes[] = {
    [TABLE_MONITOR] = {"_monitor",
                       "_monitor_pkey",
                       {TEXTOID, INT4OID, REGROLEOID, JSONBOID, REGCLASSARRAYOID, TEXTOID,
                        INTERVALOID, INTERVALOID, BOOLOID, BOOLOID, BOOLOID, INTERVALOID, INT4OID,
                        TIMESTAMPTZOID, BOOLOID},
                       1,
                       .other_indexes = 1},
    [TABLE_STATE] = {"_state",
                     "_state_pkey",
                     {INT4OID, TEXTOID, TEXTOID, TIMESTAMPTZOID, BYTEAOID},
                     .key_count = 2,
                     .other_indexes = 1},
    [TABLE_QUEUE] = {"_queue", "_queue_monitor_idx", {INT4OID, INT4OID, BYTEAOID}},
    [TABLE_MISSED] = {"_missed",
                      "_missed_monitor_idx",
                      {INT4OID, TEXTOID, TEXTOID, OUR_TYPE, TEXTOID, TEXTOID, TEXTOID,
                       TIMESTAMPTZOID}},
    [TABLE_STATE_PART] = {"_state_part", "_state_part_pkey", {INT4OID, TEXTOID, INT8OID, BYTEAOID}},
    [TABLE_CHECKPOINT] = {"_checkpoint",
                          "_checkpoint_pkey",
                          {INT4OID, TEXTOID, TIMESTAMPTZOID, TIMESTAMPTZOID, BYTEAOID}},
    [TABLE_PRESENT] = {"_present",
                       "_present_idx",
                       {INT4OID, TIMESTAMPTZOID, TIMESTAMPTZOID, TIMESTAMPTZOID}},
    [TABLE_SHELF] = {"_shelf", "_shelf_idx", {INT4OID, TEXTOID, TIMESTAMPTZOID}},
    [TABLE_DISMISSED] = {"_dismissed", "_dismissed_idx", {INT4OID, TEXTOID, TIMESTAMPTZOID}},
    [TABLE_WORKER] = {"_restart", "_restart_pkey", {OIDOID, INTERVALOID}},
    [TABLE_IN_USE] = {"_in_use", "_in_use_idx", {INT4OID, OIDOID}},
    [TABLE_SLEEP] = {"_sleep",
                     "_sleep_pkey",
                     {REGCLASSOID, TEXTOID, TEXTOID, INT4OID, INT4OID, BYTEAOID},
                     .key_count = 4},
    [TABLE_ASSET] = {"_asset",
                     "_asset_pkey",
                     {INT4OID, TEXTOID, TEXTOID, TEXTARRAYOID, BOOLOID},
                     .key_count = 2},
};

/* By table, until an invalidation. InvalidOid if it is not known. */
static struct {
    Oid table;
    Oid index;
} known[lengthof(shapes)];

/* Where a row was last seen. It is only a hint: what is there now is checked. */
typedef struct RowPlace {
    uint16 check;
    ItemPointerData place;
} RowPlace;

static RowPlace last_places[PLACE_COUNT];

static void forget_relation(Datum unused, Oid relation)
{
    for (size_t i = 0; i < lengthof(known); i++)
        if (!OidIsValid(relation) || relation == known[i].table || relation == known[i].index)
            known[i].table = known[i].index = InvalidOid;
}

static void forget_schema(Datum unused, int cache, uint32 hash)
{
    forget_relation(unused, InvalidOid);
}

static Oid look_up(Oid *relation, const char *name)
{
    static bool is_listening = false;
    if (OidIsValid(*relation))
        return *relation;
    if (!is_listening) {
        listen_for_relations(forget_relation);
        CacheRegisterSyscacheCallback(NAMESPACEOID, forget_schema, 0);
        is_listening = true;
    }
    return *relation = extension_relation(name);
}

static Oid index_of(const OwnTable *table)
{
    return look_up(&known[table->shape - shapes].index, table->shape->index);
}

OwnTable own_table_open(OwnTableId id, LOCKMODE lock)
{
    OwnTable table = {&shapes[id], table_open(look_up(&known[id].table, shapes[id].name), lock),
                      CurrentMemoryContext};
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
    if (table->found)
        ExecDropSingleTupleTableSlot(table->found);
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
                    : type == INT8OID ? F_INT8EQ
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
    const bool has_bounds = is_timed || table->shape->types[count] == INT8OID;
    Relation index = index_open(index_of(table), AccessShareLock);
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    set_keys(table, keys, count, values);
    ScanKeyInit(&keys[count], next, BTGreaterEqualStrategyNumber,
                is_timed ? F_TIMESTAMPTZ_GE : F_INT8GE, Int64GetDatum(from));
    ScanKeyInit(&keys[count + 1], next, BTLessEqualStrategyNumber,
                is_timed ? F_TIMESTAMPTZ_LE : F_INT8LE, Int64GetDatum(to));
    return (OwnScan){
        systable_beginscan_ordered(table->relation, index, snapshot, count + 2 * has_bounds, keys),
        snapshot, index, direction};
}

OwnScan own_scan_begin(const OwnTable *table, Snapshot snapshot, int count, const Datum *values)
{
    ScanKeyData keys[MAX_KEYS];
    set_keys(table, keys, count, values);
    snapshot = RegisterSnapshot(snapshot ? snapshot : GetLatestSnapshot());
    return (OwnScan){
        systable_beginscan(table->relation, index_of(table), true, snapshot, count, keys),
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

OwnScan own_scan_keys(const OwnTable *table, Datum first)
{
    const OwnScan scan = own_scan_in_order(table, 1, &first, 0, 0, ForwardScanDirection);
    scan.scan->iscan->xs_want_itup = true;
    index_rescan(scan.scan->iscan, NULL, 0, NULL, 0);
    return scan;
}

const text *own_scan_next_key(OwnScan *scan)
{
    IndexScanDesc entries = scan->scan->iscan;
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(scan->scan));
    const text *found = NULL;
    while (!found && index_getnext_tid(entries, ForwardScanDirection)) {
        CHECK_FOR_INTERRUPTS();
        const Datum key = index_getattr(entries->xs_itup, 2, entries->xs_itupdesc, &(bool){false});
        if (scan->last_key && datum_image_eq(key, PointerGetDatum(scan->last_key), false, -1))
            continue;
        if (scan->last_key)
            pfree(scan->last_key);
        found = scan->last_key = DatumGetTextPCopy(key);
    }
    MemoryContextSwitchTo(caller);
    return found;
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

static bool is_heap(const OwnTable *table)
{
    return table->relation->rd_tableam == GetHeapamTableAmRoutine();
}

static uint32 hash_key(const OwnTable *table, const Datum *key)
{
    uint32 hash = (uint32)(table->shape - shapes);
    for (int i = 0; i < table->shape->key_count; i++) {
        const text *string = table->shape->types[i] == TEXTOID ? DatumGetTextPP(key[i]) : NULL;
        hash = hash_combine(hash, string ? hash_bytes((const unsigned char *)VARDATA_ANY(string),
                                                      (int)VARSIZE_ANY_EXHDR(string))
                                         : murmurhash32(DatumGetUInt32(key[i])));
    }
    return hash;
}

static void note_place(uint32 hash, ItemPointerData place)
{
    last_places[hash % PLACE_COUNT] = (RowPlace){(uint16)(hash >> 16), place};
}

static bool has_key(const OwnTable *table, const TupleTableSlot *row, const Datum *key)
{
    for (int i = 0; i < table->shape->key_count; i++)
        if (table->shape->types[i] == TEXTOID
                ? !datum_image_eq(row->tts_values[i], key[i], false, -1)
                : DatumGetInt32(row->tts_values[i]) != DatumGetInt32(key[i]))
            return false;
    return true;
}

/* As for the visibility map: a truncation makes every backend forget the size that it last saw. */
static bool has_block(Relation relation, BlockNumber block)
{
    const BlockNumber count = RelationGetSmgr(relation)->smgr_cached_nblocks[MAIN_FORKNUM];
    return (count != InvalidBlockNumber && block < count) ||
           block < RelationGetNumberOfBlocks(relation);
}

static bool find_at(const OwnTable *table, ItemPointerData place, Snapshot snapshot,
                    const Datum *key)
{
    Relation relation = table->relation;
    TupleTableSlot *row = table->found;
    if (!is_heap(table) || !has_block(relation, ItemPointerGetBlockNumber(&place)) ||
        !table_tuple_fetch_row_version(relation, &place, snapshot, row))
        return false;
    /* No index scan prunes the page, which must keep room for the next version. */
    const Buffer buffer = ((BufferHeapTupleTableSlot *)row)->buffer;
    if (PageGetHeapFreeSpace(BufferGetPage(buffer)) <
        Max(BLCKSZ / 4, 2 * ((BufferHeapTupleTableSlot *)row)->base.tuple->t_len)) {
        heap_page_prune_opt(relation, buffer);
        if (!table_tuple_fetch_row_version(relation, &place, snapshot, row))
            return false;
    }
    slot_getallattrs(row);
    return has_key(table, row, key);
}

/* Beside an old snapshot a row has many versions, and the newest tends to be the last in the index.
 */
static bool find_by_index(const OwnTable *table, const Datum *key)
{
    ExecClearTuple(table->found);
    OwnScan scan =
        own_scan_in_order(table, table->shape->key_count, key, 0, 0, BackwardScanDirection);
    TupleTableSlot *row = own_scan_next(&scan);
    if (row)
        slot_getallattrs(ExecCopySlot(table->found, row));
    own_scan_end(&scan);
    return row != NULL;
}

TupleTableSlot *own_table_find(OwnTable *table, const Datum *key)
{
    ASSERT(table->shape->key_count > 0);
    const uint32 hash = hash_key(table, key);
    const RowPlace last = last_places[hash % PLACE_COUNT];
    if (!table->found) {
        MemoryContext caller = MemoryContextSwitchTo(table->memory);
        table->found = table_slot_create(table->relation, NULL);
        MemoryContextSwitchTo(caller);
    }
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    const bool is_found = (last.check == hash >> 16 && ItemPointerIsValid(&last.place) &&
                           find_at(table, last.place, snapshot, key)) ||
                          find_by_index(table, key);
    UnregisterSnapshot(snapshot);
    if (!is_found)
        return NULL;
    note_place(hash, table->found->tts_tid);
    return table->found;
}

bool own_table_still_has(const OwnTable *table, ItemPointerData place)
{
    return table->found && !TTS_EMPTY(table->found) && ItemPointerIsValid(&place) &&
           ItemPointerEquals(&table->found->tts_tid, &place);
}

bool own_row_is_ours(TupleTableSlot *row)
{
    return TransactionIdIsCurrentTransactionId(
        HeapTupleHeaderGetXmin(ExecFetchSlotHeapTuple(row, false, NULL)->t_data));
}

bool own_row_lock(const OwnTable *table, TupleTableSlot *row, bool waits)
{
    TM_FailureData failure;
    ItemPointerData place = row->tts_tid;
    /* One that this transaction wrote is locked already. */
    if (!own_row_is_ours(row) &&
        table_tuple_lock(table->relation, &place, SnapshotAny, row, GetCurrentCommandId(true),
                         LockTupleNoKeyExclusive, waits ? LockWaitBlock : LockWaitSkip,
                         TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure) != TM_Ok)
        return false;
    slot_getallattrs(row);
    return true;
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

/* Nothing but the row and the extension's own indexes is concerned. */
static bool can_update_directly(const OwnTable *table, ItemPointerData place)
{
    const TupleConstr *constraints = RelationGetDescr(table->relation)->constr;
    return own_table_still_has(table, place) && is_heap(table) && !table->relation->trigdesc &&
           list_length(RelationGetIndexList(table->relation)) == 1 + table->shape->other_indexes &&
           !(constraints && (constraints->num_check > 0 || constraints->has_generated_stored));
}

/* The key is the same, and a check that it is unique would visit all versions of this transaction.
 */
static void index_new_version(const OwnTable *table, ItemPointer place)
{
    ExprContext *context = GetPerTupleExprContext(table->executor);
    context->ecxt_scantuple = table->new_row;
    for (int i = 0; i < table->target->ri_NumIndices; i++) {
        IndexInfo *index = table->target->ri_IndexRelationInfo[i];
        Datum values[INDEX_MAX_KEYS];
        bool nulls[INDEX_MAX_KEYS];
        if (!index->ii_ReadyForInserts ||
            !ExecQual(ExecPrepareQual(index->ii_Predicate, table->executor), context))
            continue;
        FormIndexDatum(index, table->new_row, table->executor, values, nulls);
        index_insert(table->target->ri_IndexRelationDescs[i], values, nulls, place, table->relation,
                     UNIQUE_CHECK_NO, true, index);
    }
}

/* To set up the executor costs more than an update that needs no index entry. */
static void update_directly(OwnTable *table, int first, int count, const NullableDatum *values)
{
    TupleTableSlot *found = table->found;
    const uint32 hash = hash_key(table, found->tts_values);
    slot_getallattrs(found);
    for (int i = 0; i < count; i++)
        set_column(found, first + i, values[i]);
    HeapTuple row =
        heap_form_tuple(found->tts_tupleDescriptor, found->tts_values, found->tts_isnull);
    CheckCmdReplicaIdentity(table->relation, CMD_UPDATE);
    HEAP_UPDATE(table->relation, &found->tts_tid, row, &(TU_UpdateIndexes){TU_None});
    ExecClearTuple(found);
    note_place(hash, row->t_self);
    if (!HeapTupleIsHeapOnly(row)) {
        MemoryContext caller = begin_write(table);
        ExecForceStoreHeapTuple(row, table->new_row, false);
        index_new_version(table, &row->t_self);
        end_write(table, caller);
    }
    heap_freetuple(row);
}

void own_table_update(OwnTable *table, ItemPointerData place, int first, int count,
                      const NullableDatum *values)
{
    ASSERT(first >= table->shape->key_count);
    if (can_update_directly(table, place)) {
        update_directly(table, first, count, values);
        return;
    }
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
    if (table->shape->key_count > 0)
        note_place(hash_key(table, old->tts_values), table->new_row->tts_tid);
    end_write(table, caller);
}

void own_table_delete(OwnTable *table, ItemPointerData place)
{
    MemoryContext caller = begin_write(table);
    table->old_row->tts_tid = place;
    ExecSimpleRelationDelete(table->target, table->executor, NULL, table->old_row);
    end_write(table, caller);
}

bool own_table_has_row(OwnTableId id, int count, const Datum *values)
{
    OwnTable table = own_table_open(id, AccessShareLock);
    OwnScan scan = own_scan_begin(&table, NULL, count, values);
    const bool found = own_scan_next(&scan) != NULL;
    own_scan_end(&scan);
    own_table_close(&table);
    return found;
}
