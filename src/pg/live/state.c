#include "pg/live/state.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/extension.h"

enum { STATE_MONITOR = 1, STATE_IDENTITY, STATE_LABEL, STATE_HORIZON, STATE_BYTES };

void monitor_lock(const Monitor *monitor, LOCKMODE mode)
{
    LockDatabaseObject(linitial_oid(monitor->relations), (Oid)monitor->id, 0, mode);
}

Monitor *monitor_hold(const char *name, Monitor *(*find)(const char *name))
{
    Monitor *monitor = find(name);
    /* A refresh that this has to wait for can replace the monitor. */
    for (int32 held = 0; monitor && monitor->id != held; monitor = find(name)) {
        monitor_lock(monitor, LOCK_AGAINST_REMOVAL);
        held = monitor->id;
    }
    return monitor;
}

static void report_conflict(void)
{
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to a concurrent change of a monitor"),
            errhint("The transaction might succeed if retried."));
}

void require_visible(Relation table, TupleTableSlot *slot)
{
    if (IsolationUsesXactSnapshot() &&
        !table_tuple_satisfies_snapshot(table, slot, GetTransactionSnapshot()))
        report_conflict();
}

Moment monitor_advance_row(const Monitor *monitor, Moment to)
{
    Relation table = table_open(linitial_oid(monitor->relations), RowExclusiveLock);
    TupleDesc description = RelationGetDescr(table);
    HeapTuple row = monitor_read_row(table, monitor->name);
    bool is_null;
    if (!row || DatumGetInt32(heap_getattr(row, MONITOR_ID, description, &is_null)) != monitor->id)
        report_conflict();
    TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);
    if (IsolationUsesXactSnapshot() && !TransactionIdIsCurrentTransactionId(writer) &&
        XidInMVCCSnapshot(writer, GetTransactionSnapshot()))
        report_conflict();

    Moment advanced =
        DatumGetTimestampTz(heap_getattr(row, MONITOR_ADVANCED, description, &is_null));
    if (to > advanced) {
        CatalogTupleUpdate(table, &row->t_self,
                           heap_modify_tuple_by_cols(row, description, 1, (int[]){MONITOR_ADVANCED},
                                                     (Datum[]){TimestampTzGetDatum(to)},
                                                     (bool[]){false}));
        CommandCounterIncrement();
    }
    table_close(table, NoLock);
    return advanced;
}

StateTable state_table_open(const Monitor *monitor, bool has_all_keys)
{
    CommandCounterIncrement();
    return (StateTable){monitor, has_all_keys,
                        table_open(extension_relation("_state"), RowExclusiveLock),
                        extension_relation("_state_pkey"), GetCurrentCommandId(true)};
}

/* Of all the monitor's keys, if `identity` is NULL. */
static void begin_scan(StateTable *table, const char *identity)
{
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], STATE_MONITOR, BTEqualStrategyNumber, F_INT4EQ,
                Int32GetDatum(table->monitor->id));
    if (identity)
        ScanKeyInit(&keys[1], STATE_IDENTITY, BTEqualStrategyNumber, F_TEXTEQ,
                    CStringGetTextDatum(identity));
    table->snapshot = RegisterSnapshot(GetLatestSnapshot());
    table->scan = systable_beginscan(table->table, table->index, true, table->snapshot,
                                     identity ? 2 : 1, keys);
}

static void end_scan(StateTable *table)
{
    systable_endscan(table->scan);
    UnregisterSnapshot(table->snapshot);
    table->scan = NULL;
}

void state_table_close(StateTable *table)
{
    if (table->scan)
        end_scan(table);
    table_close(table->table, NoLock);
    CommandCounterIncrement();
}

static void take_row(const StateTable *table, TupleTableSlot *slot, KeyState *state)
{
    require_visible(table->table, slot);
    slot_getallattrs(slot);
    state->identity = TextDatumGetCString(slot->tts_values[STATE_IDENTITY - 1]);
    state->label = slot->tts_isnull[STATE_LABEL - 1]
                       ? state->label
                       : TextDatumGetCString(slot->tts_values[STATE_LABEL - 1]);
    state->bytes = slot->tts_isnull[STATE_BYTES - 1]
                       ? NULL
                       : DatumGetByteaPCopy(slot->tts_values[STATE_BYTES - 1]);
    state->is_stored = true;
    state->place = slot->tts_tid;
}

static void find_row(StateTable *table, KeyState *state, bool locks)
{
    TM_FailureData failure;
    begin_scan(table, state->identity);
    const HeapTupleData *row = systable_getnext(table->scan);
    ItemPointerData place = row ? row->t_self : (ItemPointerData){0};
    if (row && (!locks ||
                table_tuple_lock(table->table, &place, table->snapshot, table->scan->slot,
                                 GetCurrentCommandId(true), LockTupleNoKeyExclusive, LockWaitBlock,
                                 TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure) == TM_Ok))
        take_row(table, table->scan->slot, state);
    end_scan(table);
}

void state_read(StateTable *table, KeyState *state)
{
    find_row(table, state, false);
}

/* Waits for another transaction that is adding the same key. */
static void add_empty_row(const StateTable *table, const KeyState *state)
{
    static SPIPlanPtr plan = NULL;
    Oid user;
    int security;
    GetUserIdAndSecContext(&user, &security);
    SetUserIdAndSecContext(table->table->rd_rel->relowner, security);
    SPI_connect();
    if (!plan) {
        SPIPlanPtr prepared =
            SPI_prepare("INSERT INTO predrel._state VALUES ($1, $2) ON CONFLICT DO NOTHING", 2,
                        (Oid[]){INT4OID, TEXTOID});
        SPI_keepplan(prepared);
        plan = prepared;
    }
    SPI_execute_plan(
        plan, (Datum[]){Int32GetDatum(table->monitor->id), CStringGetTextDatum(state->identity)},
        NULL, false, 0);
    SPI_finish();
    SetUserIdAndSecContext(user, security);
}

void state_lock(StateTable *table, KeyState *state)
{
    find_row(table, state, !table->has_all_keys);
    while (!state->is_stored && !table->has_all_keys) {
        CHECK_FOR_INTERRUPTS();
        add_empty_row(table, state);
        find_row(table, state, true);
    }
}

void state_begin_scan(StateTable *table)
{
    CommandCounterIncrement();
    begin_scan(table, NULL);
}

/* An index scan allocates as it goes, and the caller's memory may last for only one key. */
static HeapTuple next_row(const StateTable *table)
{
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(table->scan));
    HeapTuple row = systable_getnext(table->scan);
    MemoryContextSwitchTo(caller);
    return row;
}

bool state_next_unwritten(StateTable *table, KeyState *state)
{
    for (HeapTuple row; (row = next_row(table));) {
        CHECK_FOR_INTERRUPTS();
        if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data)) &&
            HeapTupleHeaderGetCmin(row->t_data) >= table->first_command)
            continue;
        *state = (KeyState){0};
        take_row(table, table->scan->slot, state);
        return true;
    }
    return false;
}

void state_write(StateTable *table, KeyState *state, const Bytes *bytes, Moment horizon)
{
    Datum values[] = {
        Int32GetDatum(table->monitor->id), CStringGetTextDatum(state->identity),
        state->label ? CStringGetTextDatum(state->label) : 0, TimestampTzGetDatum(horizon),
        PointerGetDatum(cstring_to_text_with_len((const char *)bytes->items, bytes->count))};
    HeapTuple row = heap_form_tuple(RelationGetDescr(table->table), values,
                                    (bool[]){false, false, !state->label, false, false});
    if (state->is_stored)
        CatalogTupleUpdate(table->table, &state->place, row);
    else
        CatalogTupleInsert(table->table, row);
}

void state_delete(StateTable *table, KeyState *state)
{
    if (state->is_stored)
        CatalogTupleDelete(table->table, &state->place);
}
