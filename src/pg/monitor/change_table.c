#include "pg/monitor/change_table.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "pg/common/extension.h"
#include "pg/common/sequence.h"
#include "pg/monitor/missed.h"
#include "pg/rows/slots_json.h"

#define CHANGED_AT (CHANGE_ID + 2)
#define CHANGE_START (CHANGE_ID + 5)
#define CHANGE_FINISH (CHANGE_ID + 6)

void change_table_add(OwnTable *table, const MonitorRow *monitor, const NullableDatum *columns)
{
    Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    NullableDatum values[CHANGE_COLUMNS] = {
        {Int32GetDatum(monitor->id)},
        {Int64GetDatum(sequence_next(extension_relation("_change_id_seq")))}};
    become_caller(caller);
    memcpy(values + CHANGE_ID + 1, columns, sizeof(*columns) * (CHANGE_COLUMNS - CHANGE_ID - 1));
    own_table_insert(table, CHANGE_COLUMNS, values);
}

/* No change is passed over, since each is deleted as it is taken. `fcinfo` may be NULL. */
static int64 remove_oldest(const MonitorRow *monitor, int64 most, Moment before,
                           FunctionCallInfo fcinfo)
{
    OwnTable table = own_table_open(TABLE_CHANGE, RowExclusiveLock);
    LOCKTAG takers;
    int64 count = 0;
    SET_LOCKTAG_OBJECT(takers, MyDatabaseId, RelationGetRelid(table.relation), monitor->id, 0);
    if (LockAcquire(&takers, ExclusiveLock, false, !fcinfo) == LOCKACQUIRE_NOT_AVAIL)
        most = 0;
    CommandCounterIncrement();
    OwnScan scan = own_scan_in_order(&table, 1, (Datum[]){Int32GetDatum(monitor->id)}, 0, 0,
                                     ForwardScanDirection);
    for (const TupleTableSlot *row; count < most && (row = own_scan_next(&scan)) &&
                                    DatumGetInt64(row->tts_values[CHANGED_AT]) < before;
         count++) {
        const ReturnSetInfo *result = fcinfo ? (ReturnSetInfo *)fcinfo->resultinfo : NULL;
        /* Release 1.1.0 stored infinite times. */
        row->tts_isnull[CHANGE_START] |=
            readable_start((Moment)row->tts_values[CHANGE_START]).isnull;
        row->tts_isnull[CHANGE_FINISH] |=
            readable_finish((Moment)row->tts_values[CHANGE_FINISH]).isnull;
        if (result)
            tuplestore_putvalues(result->setResult, result->setDesc, row->tts_values + CHANGE_ID,
                                 row->tts_isnull + CHANGE_ID);
        own_table_delete(&table, row->tts_tid);
    }
    own_scan_end(&scan);
    own_table_close(&table);
    if (most > 0 && count == 0 && !fcinfo)
        LockRelease(&takers, ExclusiveLock, false);
    return count;
}

void change_table_take(const MonitorRow *monitor, int64 most, FunctionCallInfo fcinfo)
{
    remove_oldest(monitor, most, MOMENT_FUTURE, fcinfo);
}

void change_table_prune(const MonitorRow *monitor, Moment before)
{
    int64 count = monitor->keeps_changes ? remove_oldest(monitor, INT64_MAX, before, NULL) : 0;
    if (count > 0)
        ereport(WARNING, errcode(ERRCODE_WARNING),
                errmsg("the monitor of spec \"%s\" dropped " INT64_FORMAT
                       " %s that waited for longer than its history",
                       text_for_client(monitor->name), count, count == 1 ? "change" : "changes"),
                errhint("Call predrel.take_changes regularly, or set changes => false."));
}
