#include "pg/live/catalog/missed.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/common/guard.h"
#include "pg/types/datums.h"

#define MISS_NAME(constant, name) [constant] = (name),
static const char *const reason_names[] = {MISS_REASONS(MISS_NAME)};

Miss miss_from_future(const MonitorRow *monitor)
{
    return (Miss){MISS_FUTURE,
                  psprintf("It starts more than %s after the present time.",
                           host_print_duration(monitor->max_future)),
                  .hint = "Correct or delete the row."};
}

static void insert_miss(OwnTable *table, const MonitorRow *monitor, const Miss *miss)
{
    NullableDatum values[] = {
        {Int32GetDatum(monitor->id)}, nullable_text(miss->process),
        nullable_text(miss->key),     {PointerGetDatum(miss->stamp), !miss->stamp},
        nullable_text(miss->id),      nullable_text(reason_names[miss->reason]),
        nullable_text(miss->detail),  {TimestampTzGetDatum(GetCurrentTimestamp())}};
    own_table_insert(table, lengthof(values), values);
}

static void convert_for_client(void *text)
{
    pg_server_to_client(text, (int)strlen(text));
}

const char *text_for_client(const char *text)
{
    char *copy = pstrdup(text);
    if (attempt(convert_for_client, copy))
        for (char *byte = copy; *byte; byte++)
            *byte = IS_HIGHBIT_SET(*byte) ? '?' : *byte;
    return copy;
}

/* A writer need not have the right to read the values that the detail can hold. */
static void warn(const MonitorRow *monitor, const char *what, const char *detail, const char *hint)
{
    const char *name = text_for_client(monitor->name);
    detail = text_for_client(detail);
    ereport(WARNING, errcode(ERRCODE_WARNING),
            errmsg("the monitor of spec \"%s\" %sis stale", name, what),
            client_may_see(monitor->owner) ? errdetail("%s", detail) : 0, errhint("%s", hint));
}

void missed_add(MissedRows *missed, const MonitorRow *monitor, const Miss *miss)
{
    if (missed->count++ == 0) {
        missed->table = own_table_open(TABLE_MISSED, RowExclusiveLock);
        missed->scratch =
            AllocSetContextCreate(CurrentMemoryContext, "predrel missed", ALLOCSET_SMALL_SIZES);
        missed->first = psprintf("%s: %s", reason_names[miss->reason], miss->detail);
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
    warn(monitor,
         psprintf("missed " INT64_FORMAT " row%s, and ", missed->count,
                  missed->count == 1 ? "" : "s"),
         missed->first,
         missed->hint ? missed->hint : "See predrel.missed, then call predrel.refresh.");
    *missed = (MissedRows){0};
}

void missed_warn(const MonitorRow *monitor, const Miss *miss)
{
    warn(monitor, "", miss->detail, miss->hint ? miss->hint : "Call predrel.refresh.");
}

void missed_note(const MonitorRow *monitor, const Miss *miss)
{
    OwnTable table = own_table_open(TABLE_MISSED, RowExclusiveLock);
    insert_miss(&table, monitor, miss);
    own_table_close(&table);
    missed_warn(monitor, miss);
}

void missed_cure(const MonitorRow *monitor, const Miss *miss)
{
    CommandCounterIncrement();
    call_as_extension(
        "SELECT predrel._cure_miss($1, $2, $3, $4, $5)", 5,
        (Oid[]){INT4OID, TEXTOID, TEXTOID, extension_type("intervalts"), TEXTOID},
        (Datum[]){Int32GetDatum(monitor->id), nullable_text(miss->process).value,
                  nullable_text(miss->key).value, PointerGetDatum(miss->stamp),
                  nullable_text(miss->id).value},
        (char[]){' ', miss->process ? ' ' : 'n', miss->key ? ' ' : 'n', ' ', miss->id ? ' ' : 'n'});
}

bool missed_any(const MonitorRow *monitor)
{
    return own_table_has_row(TABLE_MISSED, 1, (Datum[]){Int32GetDatum(monitor->id)});
}

void miss_code(Codec *codec, Miss *miss, Span *stamp)
{
    const char **texts[] = {&miss->detail, &miss->process, &miss->key, &miss->id, &miss->hint};
    miss->reason = codec_unsigned(codec, miss->reason);
    for (size_t i = 0; i < lengthof(texts); i++) {
        if (!codec_unsigned(codec, *texts[i] != NULL))
            continue;
        if (*texts[i])
            codec_write_text(codec, *texts[i]);
        else
            *texts[i] = codec_read_text(codec);
    }
    miss->is_cured = codec_flag(codec, miss->is_cured);
    if (miss->stamp)
        *stamp = *miss->stamp;
    miss->stamp = codec_unsigned(codec, miss->stamp != NULL) ? stamp : NULL;
    if (miss->stamp)
        codec_span(codec, stamp);
}
