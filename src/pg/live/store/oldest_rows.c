#include "pg/live/store/oldest_rows.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/timestamp.h"

static Moment read_oldest(const Monitor *monitor, Oid source, bool *is_committed)
{
    OwnTable table = own_table_open(TABLE_OLDEST, AccessShareLock);
    OwnScan scan = own_scan_begin(
        &table, NULL, 2, (Datum[]){Int32GetDatum(monitor->stored.id), ObjectIdGetDatum(source)});
    TupleTableSlot *row = own_scan_next(&scan);
    Moment oldest = row ? DatumGetTimestampTz(row->tts_values[OLDEST_START]) : MOMENT_FUTURE;
    *is_committed = row && !own_row_is_ours(row);
    own_scan_end(&scan);
    own_table_close(&table);
    return oldest;
}

Moment oldest_rows_read(const Monitor *monitor, Oid source)
{
    return read_oldest(monitor, source, &(bool){false});
}

static void insert_oldest(const Monitor *monitor, Oid source, Moment start)
{
    NullableDatum values[] = {{Int32GetDatum(monitor->stored.id)},
                              {ObjectIdGetDatum(source)},
                              {TimestampTzGetDatum(start)}};
    OwnTable table = own_table_open(TABLE_OLDEST, RowExclusiveLock);
    own_table_insert(&table, lengthof(values), values);
    own_table_close(&table);
}

void oldest_rows_reset(const Monitor *monitor, Oid source, Moment start)
{
    call_as_extension("DELETE FROM predrel._oldest WHERE monitor = $1 AND source = $2", 2,
                      (Oid[]){INT4OID, OIDOID},
                      (Datum[]){Int32GetDatum(monitor->stored.id), ObjectIdGetDatum(source)}, NULL);
    if (start != MOMENT_FUTURE)
        insert_oldest(monitor, source, start);
    CommandCounterIncrement();
}

void oldest_rows_note(const Monitor *monitor, const Moment *starts)
{
    FOR_EACH (source, monitor->binding->sources) {
        Moment *known = &monitor->oldest[source - monitor->binding->sources.items];
        Moment start = MOMENT_FUTURE;
        bool is_committed;
        FOR_SLOTS (process, source->processes)
            start = min64(start, starts[process]);
        if (start >= *known)
            continue;
        Moment stored = read_oldest(monitor, source->relation, &is_committed);
        if (is_committed)
            *known = stored;
        if (start < stored)
            insert_oldest(monitor, source->relation, start);
    }
}

/* Its entries have no source. */
Moment oldest_rows_last_purge(const Monitor *monitor)
{
    OwnTable table = own_table_open(TABLE_OLDEST, AccessShareLock);
    OwnScan scan = own_scan_in_order(
        &table, 2, (Datum[]){Int32GetDatum(monitor->stored.id), ObjectIdGetDatum(InvalidOid)},
        MOMENT_PAST, MOMENT_FUTURE, BackwardScanDirection);
    const TupleTableSlot *row = own_scan_next(&scan);
    Moment before = row ? DatumGetTimestampTz(row->tts_values[OLDEST_START]) : MOMENT_PAST;
    own_scan_end(&scan);
    own_table_close(&table);
    return before;
}

void oldest_rows_note_purge(const Monitor *monitor, Moment before)
{
    if (before > oldest_rows_last_purge(monitor))
        insert_oldest(monitor, InvalidOid, before);
}
