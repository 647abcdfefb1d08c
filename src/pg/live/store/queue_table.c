#include "pg/live/store/queue_table.h"

#include "access/detoast.h"
#include "utils/builtins.h"

#include "pg/live/catalog/clock.h"
#include "pg/live/store/state.h"
#include "pg/scan/row_codec.h"

/* A batch has at least one row. */
#define NOTIFICATION_ROWS 0

static void insert_entry(OwnTable *table, const Monitor *monitor, int row_count, const Bytes *entry)
{
    text *bytes = cstring_to_text_with_len((const char *)entry->items, entry->count);
    NullableDatum values[] = {{Int32GetDatum(monitor->stored.id)},
                              {Int32GetDatum(row_count)},
                              {PointerGetDatum(bytes)},
                              {TimestampTzGetDatum(monitor_now())}};
    monitor_lock(monitor, LOCK_AGAINST_REMOVAL);
    own_table_insert(table, lengthof(values), values);
    pfree(bytes);
}

static void append(const Monitor *monitor, SavepointLog *log, SubTransactionId tag,
                   bool has_batches)
{
    Bytes entry = {0};
    OwnTable table = own_table_open(TABLE_QUEUE, RowExclusiveLock);
    while (log_take(log, tag, &entry))
        insert_entry(&table, monitor, has_batches ? batch_row_count(&entry) : NOTIFICATION_ROWS,
                     &entry);
    own_table_close(&table);
}

/* A request counts as one row. Its kind is its number of bytes, which are fewer than any batch's.
 */
void queue_request(const Monitor *monitor, QueueRequest request)
{
    OwnTable table = own_table_open(TABLE_QUEUE, RowExclusiveLock);
    insert_entry(&table, monitor, 1, &(Bytes){(uint8 *)"", (int)request});
    own_table_close(&table);
}

static size_t entry_size(const TupleTableSlot *row)
{
    return toast_raw_datum_size(row->tts_values[QUEUE_BATCH]) - VARHDRSZ;
}

static bool is_request(const TupleTableSlot *row)
{
    return entry_size(row) <= REQUEST_ATTRIBUTES &&
           DatumGetInt32(row->tts_values[QUEUE_ROW_COUNT]) == 1;
}

bool queue_take_requests(const Monitor *monitor, QueueRequest request)
{
    bool found = false;
    OwnTable table = own_table_open(TABLE_QUEUE, RowExclusiveLock);
    OwnScan scan = own_scan_begin(&table, NULL, 1, (Datum[]){Int32GetDatum(monitor->stored.id)});
    for (const TupleTableSlot *row; (row = own_scan_next(&scan));) {
        if (!is_request(row) || entry_size(row) != request)
            continue;
        own_table_delete(&table, row->tts_tid);
        found = true;
    }
    own_scan_end(&scan);
    own_table_close(&table);
    return found;
}

void queue_append(const Monitor *monitor, SavepointLog *batches, SubTransactionId tag)
{
    append(monitor, batches, tag, true);
}

void queue_append_notifications(const Monitor *monitor, SavepointLog *payloads,
                                SubTransactionId tag)
{
    append(monitor, payloads, tag, false);
}

static bool is_batch(const TupleTableSlot *row)
{
    return DatumGetInt32(row->tts_values[QUEUE_ROW_COUNT]) != NOTIFICATION_ROWS;
}

bool queue_has_work(int32 monitor, bool only_rows)
{
    OwnTable table = own_table_open(TABLE_QUEUE, AccessShareLock);
    OwnScan scan = own_scan_begin(&table, NULL, 1, (Datum[]){Int32GetDatum(monitor)});
    const TupleTableSlot *row = own_scan_next(&scan);
    while (row && only_rows && !is_batch(row))
        row = own_scan_next(&scan);
    own_scan_end(&scan);
    own_table_close(&table);
    return row != NULL;
}

void queue_read(const Monitor *monitor, Snapshot snapshot, BatchUser use, void *context)
{
    OwnTable table = own_table_open(TABLE_QUEUE, AccessShareLock);
    OwnScan scan =
        own_scan_begin(&table, snapshot, 1, (Datum[]){Int32GetDatum(monitor->stored.id)});
    for (TupleTableSlot *row; (row = own_scan_next(&scan));) {
        require_visible(table.relation, row);
        if (!is_batch(row) || is_request(row))
            continue;
        bytea *bytes = DatumGetByteaPCopy(row->tts_values[QUEUE_BATCH]);
        use(context, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
        pfree(bytes);
    }
    own_scan_end(&scan);
    own_table_close(&table);
}

void queue_clear(const Monitor *monitor, Snapshot snapshot, SavepointLog *payloads,
                 SubTransactionId tag)
{
    OwnTable table = own_table_open(TABLE_QUEUE, RowExclusiveLock);
    OwnScan scan =
        own_scan_begin(&table, snapshot, 1, (Datum[]){Int32GetDatum(monitor->stored.id)});
    for (const TupleTableSlot *row; (row = own_scan_next(&scan));) {
        if (!is_batch(row)) {
            bytea *payload = DatumGetByteaPCopy(row->tts_values[QUEUE_BATCH]);
            log_add(payloads, tag,
                    &(Bytes){(uint8 *)VARDATA(payload), (int)VARSIZE(payload) - VARHDRSZ});
            pfree(payload);
        }
        if (!is_request(row))
            own_table_delete(&table, row->tts_tid);
    }
    own_scan_end(&scan);
    own_table_close(&table);
}
