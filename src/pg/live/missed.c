#include "pg/live/missed.h"

#include "access/table.h"
#include "catalog/indexing.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "pg/types/datums.h"

static Datum optional_text(const char *text)
{
    return text ? CStringGetTextDatum(text) : 0;
}

void missed_add(MissedRows *missed, const Monitor *monitor, const Miss *miss)
{
    if (missed->count++ == 0) {
        missed->table = table_open(extension_relation("_missed"), RowExclusiveLock);
        missed->scratch =
            AllocSetContextCreate(CurTransactionContext, "predrel missed", ALLOCSET_SMALL_SIZES);
        missed->first = MemoryContextStrdup(CurTransactionContext,
                                            psprintf("%s: %s", miss->reason, miss->detail));
    }
    MemoryContext caller = MemoryContextSwitchTo(missed->scratch);
    Datum values[] = {Int32GetDatum(monitor->id),  optional_text(miss->process),
                      optional_text(miss->key),    PointerGetDatum(miss->stamp),
                      optional_text(miss->id),     optional_text(miss->reason),
                      optional_text(miss->detail), TimestampTzGetDatum(GetCurrentTimestamp())};
    bool nulls[lengthof(values)] = {false, !miss->process, !miss->key, !miss->stamp, !miss->id};
    CatalogTupleInsert(missed->table,
                       heap_form_tuple(RelationGetDescr(missed->table), values, nulls));
    MemoryContextSwitchTo(caller);
    MemoryContextReset(missed->scratch);
}

void missed_finish(MissedRows *missed, const Monitor *monitor)
{
    if (missed->count == 0)
        return;
    table_close(missed->table, NoLock);
    MemoryContextDelete(missed->scratch);
    /* A writer need not have the right to read the values that the detail can hold. */
    bool is_owner = has_privs_of_role(GetOuterUserId(), monitor->owner);
    ereport(WARNING, errcode(ERRCODE_WARNING),
            errmsg("the monitor of spec \"%s\" missed " INT64_FORMAT " %s, and is stale",
                   monitor->name, missed->count, missed->count == 1 ? "row" : "rows"),
            is_owner ? errdetail("%s", missed->first) : 0,
            errhint("See predrel.missed, then call predrel.refresh."));
    *missed = (MissedRows){0};
}

void miss_code(Codec *codec, Miss *miss, Span *stamp)
{
    const char **texts[] = {&miss->reason, &miss->detail, &miss->process, &miss->key, &miss->id};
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
