#include "pg/live/store/state.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"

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

Moment monitor_advance_row(const Monitor *monitor, Moment to, int32 *wakings)
{
    OwnTable table = own_table_open(TABLE_MONITOR, RowExclusiveLock);
    TupleTableSlot *row =
        own_table_find(&table, (Datum[]){CStringGetTextDatum(monitor->stored.name)});
    if (!row || DatumGetInt32(row->tts_values[MONITOR_ID]) != monitor->stored.id)
        report_conflict();
    if (IsolationUsesXactSnapshot() && !own_row_is_ours(row))
        require_visible(table.relation, row);

    Moment advanced = DatumGetTimestampTz(row->tts_values[MONITOR_ADVANCED]);
    *wakings = monitor_row_wakings(row);
    if (to > advanced) {
        own_table_update(&table, row->tts_tid, MONITOR_ADVANCED, 1,
                         &(NullableDatum){TimestampTzGetDatum(to)});
        CommandCounterIncrement();
    }
    own_table_close(&table);
    return advanced;
}

StateTable state_table_open(const Monitor *monitor, bool has_all_keys)
{
    ASSERT(!monitor->fault);
    CommandCounterIncrement();
    return (StateTable){monitor, has_all_keys, own_table_open(TABLE_STATE, RowExclusiveLock),
                        GetCurrentCommandId(true)};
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
    if (!row->tts_isnull[STATE_REPAIRS])
        state->repairs = DatumGetInt64(row->tts_values[STATE_REPAIRS]);
    if (!row->tts_isnull[STATE_PRESENT]) {
        state->present = DatumGetByteaPCopy(row->tts_values[STATE_PRESENT]);
        state->due = row->tts_isnull[STATE_DUE] ? MOMENT_FUTURE
                                                : DatumGetTimestampTz(row->tts_values[STATE_DUE]);
    }
    state->horizon =
        state->bytes ? DatumGetTimestampTz(row->tts_values[STATE_HORIZON]) : MOMENT_PAST;
    if (!row->tts_isnull[STATE_LAST_PAGE])
        state->pages = (StatePages){DatumGetInt64(row->tts_values[STATE_LAST_PAGE]),
                                    DatumGetInt64(row->tts_values[STATE_PAGES_CHECKSUM])};
    state->is_asleep = !row->tts_isnull[STATE_IS_ASLEEP];
    state->is_stored = true;
    state->place = row->tts_tid;
}

static void find_row(StateTable *table, KeyState *state, bool locks)
{
    TupleTableSlot *row =
        own_table_find(&table->rows, (Datum[]){Int32GetDatum(table->monitor->stored.id),
                                               CStringGetTextDatum(state->identity)});
    if (row && (!locks || own_row_lock(&table->rows, row, true)))
        take_row(table, row, state);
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
    const int timeout = begin_wait_for_key();
    find_row(table, state, !table->has_all_keys);
    while (!state->is_stored && !table->has_all_keys) {
        CHECK_FOR_INTERRUPTS();
        add_empty_row(table, state);
        find_row(table, state, true);
    }
    LockTimeout = timeout;
}

void state_begin_scan(StateTable *table)
{
    ASSERT(table->has_all_keys);
    CommandCounterIncrement();
    table->scan = own_scan_keys(&table->rows, Int32GetDatum(table->monitor->stored.id));
}

bool state_next_unwritten(StateTable *table, KeyState *state)
{
    for (const text *identity; (identity = own_scan_next_key(&table->scan));) {
        TupleTableSlot *row =
            own_table_find(&table->rows, (Datum[]){Int32GetDatum(table->monitor->stored.id),
                                                   PointerGetDatum(identity)});
        if (!row || (own_row_is_ours(row) &&
                     HeapTupleHeaderGetCmin(ExecFetchSlotHeapTuple(row, false, NULL)->t_data) >=
                         table->first_command))
            continue;
        *state = (KeyState){0};
        take_row(table, row, state);
        return true;
    }
    return false;
}

bool state_has_due_keys(const MonitorRow *monitor, Moment now)
{
    Relation table = table_open(extension_relation("_state"), AccessShareLock);
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], STATE_MONITOR + 1, BTEqualStrategyNumber, F_INT4EQ,
                Int32GetDatum(monitor->id));
    ScanKeyInit(&keys[1], STATE_DUE + 1, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
                TimestampTzGetDatum(now));
    SysScanDesc scan = systable_beginscan(table, extension_relation("_state_due_idx"), true,
                                          snapshot, lengthof(keys), keys);
    const bool found = HeapTupleIsValid(systable_getnext(scan));
    systable_endscan(scan);
    UnregisterSnapshot(snapshot);
    table_close(table, NoLock);
    return found;
}

List *state_lock_due(const StateTable *table, Moment now, int64 most)
{
    MemoryContext memory = CurrentMemoryContext;
    List *identities = NIL;
    Caller caller = become_role(table->rows.relation->rd_rel->relowner, SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(SPI_execute_with_args(
        "SELECT identity FROM predrel._state WHERE monitor = $1 AND due <= $2 "
        "ORDER BY due LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED",
        3, (Oid[]){INT4OID, TIMESTAMPTZOID, INT8OID},
        (Datum[]){Int32GetDatum(table->monitor->stored.id), TimestampTzGetDatum(now),
                  Int64GetDatum(most)},
        NULL, false, 0));
    MemoryContextSwitchTo(memory);
    for (uint64 i = 0; i < SPI_processed; i++)
        identities =
            lappend(identities, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
    SPI_finish();
    become_caller(caller);
    return identities;
}

KeyPresent state_present(const KeyState *state)
{
    KeyPresent present = NO_PRESENT;
    if (state->present) {
        Codec codec = codec_reader(VARDATA(state->present), VARSIZE(state->present) - VARHDRSZ);
        present_code(&codec, &present);
    }
    return present;
}

static Datum present_datum(KeyPresent *present)
{
    Bytes bytes = {0};
    Codec codec = codec_writer(&bytes);
    present_code(&codec, present);
    return PointerGetDatum(cstring_to_text_with_len((const char *)bytes.items, bytes.count));
}

void state_write(StateTable *table, KeyState *state, const Bytes *bytes, const PageNumbers *pages,
                 Moment horizon, KeyPresent present)
{
    state->parts.monitor = table->monitor->stored.id;
    state->parts.identity = state->identity;
    state_pages_write(&state->pages, table->monitor->stored.id, state->identity, pages);
    const bool has_pages = state->pages.last_number != 0;
    NullableDatum values[] = {{Int32GetDatum(table->monitor->stored.id)},
                              nullable_text(state->identity),
                              nullable_text(state->label),
                              {TimestampTzGetDatum(horizon)},
                              {PointerGetDatum(state_parts_write(&state->parts, bytes))},
                              {Int64GetDatum(state->repairs), state->repairs == 0},
                              {present_datum(&present)},
                              {TimestampTzGetDatum(state->due), state->due == MOMENT_FUTURE},
                              {Int64GetDatum(present.ahead.count), present.ahead.count == 0},
                              {BoolGetDatum(present.ahead.has_fast_clock)},
                              {BoolGetDatum(true), !state->is_asleep},
                              {Int64GetDatum(state->pages.last_number), !has_pages},
                              {Int64GetDatum(state->pages.checksum), !has_pages}};
    const int count = lengthof(values);
    if (!state->is_stored) {
        own_table_insert(&table->rows, count, values);
        return;
    }
    own_table_update(&table->rows, state->place, STATE_LABEL, count - STATE_LABEL,
                     values + STATE_LABEL);
}

void state_delete(StateTable *table, KeyState *state)
{
    if (state->is_stored)
        own_table_delete(&table->rows, state->place);
    state_parts_write(&state->parts, &(Bytes){(uint8 *)""});
    state_pages_write(&state->pages, table->monitor->stored.id, state->identity, &(PageNumbers){0});
    if (state->repairs > 0)
        call_as_extension(
            "UPDATE predrel._monitor SET repairs = coalesce(repairs, 0) + $2 WHERE id = $1", 2,
            (Oid[]){INT4OID, INT8OID},
            (Datum[]){Int32GetDatum(table->monitor->stored.id), Int64GetDatum(state->repairs)},
            NULL);
}
