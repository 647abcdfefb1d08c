#include "pg/live/output/change_table.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "pg/common/extension.h"
#include "pg/common/sequence.h"
#include "pg/rows/slots_json.h"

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

/* No change is passed over, since each is deleted as it is taken. */
void change_table_take(const MonitorRow *monitor, int64 most, FunctionCallInfo fcinfo)
{
    OwnTable table = own_table_open(TABLE_CHANGE, RowExclusiveLock);
    LOCKTAG takers;
    int64 count = 0;
    SET_LOCKTAG_OBJECT(takers, MyDatabaseId, RelationGetRelid(table.relation), monitor->id, 0);
    (void)LockAcquire(&takers, ExclusiveLock, false, false);
    CommandCounterIncrement();
    OwnScan scan = own_scan_in_order(&table, 1, (Datum[]){Int32GetDatum(monitor->id)}, PG_INT64_MIN,
                                     PG_INT64_MAX, ForwardScanDirection);
    for (const TupleTableSlot *row; count < most && (row = own_scan_next(&scan)); count++) {
        const ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
        /* Release 1.1.0 stored infinite times. */
        row->tts_isnull[CHANGE_START] |=
            readable_start((Moment)row->tts_values[CHANGE_START]).isnull;
        row->tts_isnull[CHANGE_FINISH] |=
            readable_finish((Moment)row->tts_values[CHANGE_FINISH]).isnull;
        tuplestore_putvalues(result->setResult, result->setDesc, row->tts_values + CHANGE_ID,
                             row->tts_isnull + CHANGE_ID);
        own_table_delete(&table, row->tts_tid);
    }
    own_scan_end(&scan);
    own_table_close(&table);
}

bool change_table_has_any(const MonitorRow *monitor)
{
    return own_table_has_row(TABLE_CHANGE, 1, (Datum[]){Int32GetDatum(monitor->id)});
}
