#include "pg/live/output/change_table.h"

#include "catalog/pg_type.h"
#include "executor/tstoreReceiver.h"
#include "storage/lock.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/common/extension.h"
#include "pg/types/datums.h"

#define BATCH_CHANGES 1000
/* Monitors share these locks, so that a taker of all cannot use up the server's. */
#define TAKER_LOCKS 256

static const Oid column_types[JOURNAL_COLUMNS] = {TEXTOID,        INT8OID,        TEXTOID,
                                                  TIMESTAMPTZOID, TIMESTAMPTZOID, JSONBOID};

void journal_add(JournalBatch *batch, XactBuffer *buffer, const NullableDatum *columns)
{
    for (int i = 0; i < JOURNAL_COLUMNS; i++)
        batch->columns[i] = accumArrayResult(batch->columns[i], columns[i].value, columns[i].isnull,
                                             column_types[i], batch->memory);
    if (batch->columns[0]->nelems >= BATCH_CHANGES)
        journal_flush(batch, buffer);
}

void journal_flush(JournalBatch *batch, XactBuffer *buffer)
{
    static SPIPlanPtr plan = NULL;
    const MonitorRow *monitor = &buffer->monitor->stored;
    Datum values[1 + JOURNAL_COLUMNS] = {Int32GetDatum(monitor->id)};
    Oid types[1 + JOURNAL_COLUMNS] = {INT4OID};
    if (!batch->columns[0])
        return;
    const Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    SPI_connect();
    for (int i = 0; i < JOURNAL_COLUMNS; i++) {
        values[1 + i] = makeArrayResult(batch->columns[i], CurrentMemoryContext);
        types[1 + i] = get_array_type(column_types[i]);
        batch->columns[i] = NULL;
    }
    if (!plan)
        plan = spi_keep_plan("SELECT predrel._publish($1, $2, $3, $4, $5, $6, $7)", lengthof(types),
                             types);
    spi_check(SPI_execute_plan(plan, values, NULL, false, 0));
    for (uint64 i = 0; i < SPI_processed && monitor->notifies; i++)
        xact_notify(buffer, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
    SPI_finish();
    become_caller(caller);
}

void journal_take(const MonitorRow *monitor, NullableDatum most, FunctionCallInfo fcinfo)
{
    const ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    ParamListInfo arguments = makeParamList(3);
    DestReceiver *receiver = CreateDestReceiver(DestTuplestore);
    SetTuplestoreDestReceiverParams(receiver, result->setResult, CurrentMemoryContext, true, NULL,
                                    NULL);
    arguments->params[0] =
        (ParamExternData){Int32GetDatum(monitor ? monitor->id : 0), !monitor, 0, INT4OID};
    arguments->params[1] = (ParamExternData){ObjectIdGetDatum(GetUserId()), false, 0, OIDOID};
    arguments->params[2] = (ParamExternData){most.value, most.isnull, 0, INT8OID};
    const Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(SPI_execute_extended(
        psprintf("SELECT %s change_id, kind, changed_at, solution_id, key, start, finish, slots "
                 "FROM predrel._take($1, $2, $3)",
                 monitor ? "" : "spec,"),
        &(SPIExecuteOptions){.params = arguments, .dest = receiver}));
    SPI_finish();
    become_caller(caller);
}

SQL_FUNCTION(predrel_lock_takers)
{
    LOCKTAG takers;
    SET_LOCKTAG_OBJECT(takers, MyDatabaseId, extension_relation("_change"),
                       PG_GETARG_INT32(0) % TAKER_LOCKS, 0);
    PG_RETURN_BOOL(LockAcquire(&takers, ExclusiveLock, false, !PG_GETARG_BOOL(1)) !=
                   LOCKACQUIRE_NOT_AVAIL);
}
