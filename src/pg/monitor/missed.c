#include "pg/monitor/missed.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/types/datums.h"

static void insert_miss(OwnTable *table, const MonitorRow *monitor, const Miss *miss)
{
    NullableDatum values[] = {
        {Int32GetDatum(monitor->id)}, nullable_text(miss->process),
        nullable_text(miss->key),     {PointerGetDatum(miss->stamp), !miss->stamp},
        nullable_text(miss->id),      nullable_text(miss->reason),
        nullable_text(miss->detail),  {TimestampTzGetDatum(GetCurrentTimestamp())}};
    own_table_insert(table, lengthof(values), values);
}

void missed_add(MissedRows *missed, const MonitorRow *monitor, const Miss *miss)
{
    if (missed->count++ == 0) {
        missed->table = own_table_open(TABLE_MISSED, RowExclusiveLock);
        missed->scratch =
            AllocSetContextCreate(CurrentMemoryContext, "predrel missed", ALLOCSET_SMALL_SIZES);
        missed->first = psprintf("%s: %s", miss->reason, miss->detail);
    }
    if (miss->hint && !missed->hint)
        missed->hint = pstrdup(miss->hint);
    MemoryContext caller = MemoryContextSwitchTo(missed->scratch);
    insert_miss(&missed->table, monitor, miss);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(missed->scratch);
}

void missed_finish(MissedRows *missed, const MonitorRow *monitor)
{
    if (missed->count == 0)
        return;
    own_table_close(&missed->table);
    MemoryContextDelete(missed->scratch);
    /* A writer need not have the right to read the values that the detail can hold. */
    ereport(WARNING, errcode(ERRCODE_WARNING),
            errmsg("the monitor of spec \"%s\" missed " INT64_FORMAT " %s, and is stale",
                   monitor->name, missed->count, missed->count == 1 ? "row" : "rows"),
            client_may_see(monitor->owner) ? errdetail("%s", missed->first) : 0,
            errhint("%s", missed->hint ? missed->hint
                                       : "See predrel.missed, then call predrel.refresh."));
    *missed = (MissedRows){0};
}

void missed_note(const MonitorRow *monitor, const Miss *miss)
{
    OwnTable table = own_table_open(TABLE_MISSED, RowExclusiveLock);
    insert_miss(&table, monitor, miss);
    own_table_close(&table);
    ereport(WARNING, errcode(ERRCODE_WARNING),
            errmsg("the monitor of spec \"%s\" is stale", monitor->name),
            client_may_see(monitor->owner) ? errdetail("%s", miss->detail) : 0,
            errhint("Call predrel.refresh."));
}

bool missed_any(const MonitorRow *monitor)
{
    OwnTable table = own_table_open(TABLE_MISSED, AccessShareLock);
    OwnScan scan = own_scan_begin(&table, NULL, 1, (Datum[]){Int32GetDatum(monitor->id)});
    bool found = own_scan_next(&scan) != NULL;
    own_scan_end(&scan);
    own_table_close(&table);
    return found;
}

void miss_code(Codec *codec, Miss *miss, Span *stamp)
{
    const char **texts[] = {&miss->reason, &miss->detail, &miss->process,
                            &miss->key,    &miss->id,     &miss->hint};
    for (size_t i = 0; i < lengthof(texts); i++) {
        if (!codec_unsigned(codec, *texts[i] != NULL))
            continue;
        if (*texts[i])
            codec_write_text(codec, *texts[i]);
        else
            *texts[i] = codec_read_text(codec);
    }
    if (miss->stamp)
        *stamp = *miss->stamp;
    miss->stamp = codec_unsigned(codec, miss->stamp != NULL) ? stamp : NULL;
    if (miss->stamp)
        codec_span(codec, stamp);
}
