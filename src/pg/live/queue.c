#include "pg/live/queue.h"

#include "access/genam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "pg/extension.h"
#include "pg/live/batch.h"
#include "pg/live/inbox.h"
#include "pg/live/state.h"

enum { QUEUE_MONITOR = 1, QUEUE_ROW_COUNT, QUEUE_BATCH };

void queue_append(const Monitor *monitor, Journal *batches)
{
    Bytes batch = {0};
    monitor_lock(monitor, LOCK_AGAINST_REMOVAL);
    Relation table = table_open(extension_relation("_queue"), RowExclusiveLock);
    while (journal_take(batches, inbox_tag(), &batch)) {
        text *bytes = cstring_to_text_with_len((const char *)batch.items, batch.count);
        Datum values[] = {Int32GetDatum(monitor->id), Int32GetDatum(batch_row_count(&batch)),
                          PointerGetDatum(bytes)};
        HeapTuple row =
            heap_form_tuple(RelationGetDescr(table), values, (bool[lengthof(values)]){false});
        CHECK_FOR_INTERRUPTS();
        CatalogTupleInsert(table, row);
        pfree(row);
        pfree(bytes);
    }
    table_close(table, NoLock);
}

void queue_take(const Monitor *monitor, Snapshot snapshot,
                void (*use)(void *context, const void *bytes, size_t size), void *context)
{
    ScanKeyData key;
    ScanKeyInit(&key, QUEUE_MONITOR, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(monitor->id));
    Relation table = table_open(extension_relation("_queue"), RowExclusiveLock);
    SysScanDesc scan = systable_beginscan(table, extension_relation("_queue_monitor_idx"), true,
                                          snapshot, 1, &key);
    for (HeapTuple row; (row = systable_getnext(scan));) {
        bool is_null;
        CHECK_FOR_INTERRUPTS();
        require_visible(table, scan->slot);
        if (use) {
            bytea *bytes = DatumGetByteaPCopy(
                heap_getattr(row, QUEUE_BATCH, RelationGetDescr(table), &is_null));
            use(context, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
            pfree(bytes);
        }
        CatalogTupleDelete(table, &row->t_self);
    }
    systable_endscan(scan);
    table_close(table, NoLock);
}
