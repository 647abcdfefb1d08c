#include "pg/monitor/state.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#define RECENT_COUNT 1024

/*
 * Where this backend last wrote a key. A transaction that feeds one key again and again leaves a
 * chain of versions, and the index leads to the far end of it.
 */
static struct {
    TransactionId transaction;
    ItemPointerData place;
} recent[RECENT_COUNT];

void monitor_lock(const Monitor *monitor, LOCKMODE mode)
{
    LockDatabaseObject(linitial_oid(monitor->relations), (Oid)monitor->stored.id, 0, mode);
}

Monitor *monitor_hold(const char *name, Monitor *(*find)(const char *name))
{
    Monitor *monitor = find(name);
    /* A refresh that this has to wait for can replace the monitor. */
    for (int32 held = 0; monitor && monitor->stored.id != held; monitor = find(name)) {
        monitor_lock(monitor, LOCK_AGAINST_REMOVAL);
        held = monitor->stored.id;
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
    OwnTable table = own_table_open(TABLE_MONITOR, RowExclusiveLock);
    OwnScan scan =
        own_scan_begin(&table, NULL, 1, (Datum[]){CStringGetTextDatum(monitor->stored.name)});
    TupleTableSlot *row = own_scan_next(&scan);
    if (!row || DatumGetInt32(row->tts_values[MONITOR_ID]) != monitor->stored.id)
        report_conflict();
    if (!own_row_is_ours(row))
        require_visible(table.relation, row);

    Moment advanced = DatumGetTimestampTz(row->tts_values[MONITOR_ADVANCED]);
    if (to > advanced) {
        own_table_update(&table, row->tts_tid, MONITOR_ADVANCED, 1,
                         &(NullableDatum){TimestampTzGetDatum(to)});
        CommandCounterIncrement();
    }
    own_scan_end(&scan);
    own_table_close(&table);
    return advanced;
}

StateTable state_table_open(const Monitor *monitor, bool has_all_keys)
{
    ASSERT(!monitor->fault && GetUserId() == monitor->stored.owner);
    CommandCounterIncrement();
    return (StateTable){monitor, has_all_keys, own_table_open(TABLE_STATE, RowExclusiveLock),
                        GetCurrentCommandId(true)};
}

/* Of all the monitor's keys, if `identity` is NULL. */
static void begin_scan(StateTable *table, const char *identity)
{
    table->scan = own_scan_begin(
        &table->rows, NULL, identity ? 2 : 1,
        (Datum[]){Int32GetDatum(table->monitor->stored.id), nullable_text(identity).value});
}

void state_table_close(StateTable *table)
{
    if (table->scan.scan)
        own_scan_end(&table->scan);
    own_table_close(&table->rows);
    CommandCounterIncrement();
}

static void take_row(const StateTable *table, TupleTableSlot *row, KeyState *state)
{
    require_visible(table->rows.relation, row);
    slot_getallattrs(row);
    state->identity = TextDatumGetCString(row->tts_values[STATE_IDENTITY]);
    state->label = row->tts_isnull[STATE_LABEL] ? state->label
                                                : TextDatumGetCString(row->tts_values[STATE_LABEL]);
    state->parts = (StateParts){table->monitor->stored.id, state->identity};
    state->bytes =
        row->tts_isnull[STATE_BYTES]
            ? NULL
            : state_parts_read(&state->parts, DatumGetByteaPCopy(row->tts_values[STATE_BYTES]));
    if (table->monitor->stored.is_maintained && !row->tts_isnull[STATE_REPAIRS])
        state->repairs = DatumGetInt64(row->tts_values[STATE_REPAIRS]);
    state->is_stored = true;
    state->place = row->tts_tid;
}

static size_t recent_index(const StateTable *table, const KeyState *state)
{
    return hash_combine(
               table->monitor->stored.id,
               hash_bytes((const unsigned char *)state->identity, (int)strlen(state->identity))) %
           RECENT_COUNT;
}

/* A row that this transaction wrote is locked already. */
static bool find_recent_row(const StateTable *table, KeyState *state)
{
    size_t index = recent_index(table, state);
    TupleTableSlot *row = table->scan.scan->slot;
    if (!TransactionIdIsValid(recent[index].transaction) ||
        recent[index].transaction != GetTopTransactionIdIfAny() ||
        !table_tuple_fetch_row_version(table->rows.relation, &recent[index].place,
                                       table->scan.snapshot, row))
        return false;
    slot_getallattrs(row);
    if (!own_row_is_ours(row) ||
        DatumGetInt32(row->tts_values[STATE_MONITOR]) != table->monitor->stored.id ||
        strcmp(TextDatumGetCString(row->tts_values[STATE_IDENTITY]), state->identity) != 0)
        return false;
    take_row(table, row, state);
    return true;
}

static void find_row(StateTable *table, KeyState *state, bool locks)
{
    TM_FailureData failure;
    begin_scan(table, state->identity);
    TupleTableSlot *row = find_recent_row(table, state) ? NULL : own_scan_next(&table->scan);
    ItemPointerData place = row ? row->tts_tid : (ItemPointerData){0};
    if (row && (!locks ||
                table_tuple_lock(table->rows.relation, &place, table->scan.snapshot, row,
                                 GetCurrentCommandId(true), LockTupleNoKeyExclusive, LockWaitBlock,
                                 TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure) == TM_Ok))
        take_row(table, row, state);
    own_scan_end(&table->scan);
}

void state_read(StateTable *table, KeyState *state)
{
    find_row(table, state, false);
}

/* Waits for another transaction that is adding the same key. */
static void add_empty_row(const StateTable *table, const KeyState *state)
{
    static SPIPlanPtr plan = NULL;
    Caller caller = become_role(table->rows.relation->rd_rel->relowner, SAFE_SEARCH_PATH);
    SPI_connect();
    if (!plan)
        plan = spi_keep_plan("INSERT INTO predrel._state VALUES ($1, $2) ON CONFLICT DO NOTHING", 2,
                             (Oid[]){INT4OID, TEXTOID});
    spi_check(SPI_execute_plan(
        plan,
        (Datum[]){Int32GetDatum(table->monitor->stored.id), CStringGetTextDatum(state->identity)},
        NULL, false, 0));
    SPI_finish();
    become_caller(caller);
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
    ASSERT(table->has_all_keys);
    CommandCounterIncrement();
    begin_scan(table, NULL);
}

bool state_next_unwritten(StateTable *table, KeyState *state)
{
    for (TupleTableSlot *row; (row = own_scan_next(&table->scan));) {
        if (own_row_is_ours(row) &&
            HeapTupleHeaderGetCmin(ExecFetchSlotHeapTuple(row, false, NULL)->t_data) >=
                table->first_command)
            continue;
        *state = (KeyState){0};
        take_row(table, row, state);
        return true;
    }
    return false;
}

void state_write(StateTable *table, KeyState *state, const Bytes *bytes, Moment horizon)
{
    state->parts.monitor = table->monitor->stored.id;
    state->parts.identity = state->identity;
    NullableDatum values[] = {{Int32GetDatum(table->monitor->stored.id)},
                              nullable_text(state->identity),
                              nullable_text(state->label),
                              {TimestampTzGetDatum(horizon)},
                              {PointerGetDatum(state_parts_write(&state->parts, bytes))},
                              {Int64GetDatum(state->repairs)}};
    const int count = STATE_REPAIRS + table->monitor->stored.is_maintained;
    if (!state->is_stored) {
        own_table_insert(&table->rows, count, values);
        return;
    }
    size_t index = recent_index(table, state);
    own_table_update(&table->rows, state->place, STATE_LABEL, count - STATE_LABEL,
                     values + STATE_LABEL);
    recent[index].transaction = GetTopTransactionId();
    recent[index].place = table->rows.written;
}

void state_delete(StateTable *table, KeyState *state)
{
    if (state->is_stored)
        own_table_delete(&table->rows, state->place);
    state_parts_write(&state->parts, &(Bytes){(uint8 *)""});
    if (state->repairs > 0)
        call_as_extension(
            "UPDATE predrel._monitor SET repairs = coalesce(repairs, 0) + $2 WHERE id = $1", 2,
            (Oid[]){INT4OID, INT8OID},
            (Datum[]){Int32GetDatum(table->monitor->stored.id), Int64GetDatum(state->repairs)},
            NULL);
}
