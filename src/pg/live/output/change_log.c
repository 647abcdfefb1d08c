#include "pg/live/output/change_log.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/common/integer_sort.h"
#include "pg/live/output/change_table.h"
#include "pg/live/output/severity.h"

typedef struct Image {
    bool exists;
    bool is_finished;
    Datum start;
    double severity; /* This is -infinity for none. */
    uint64 digest;   /* of its start, finish and slots */
} Image;

/* It is followed by the key and the slots of the last row that there was. */
typedef struct LoggedChange {
    int64 solution_id;
    Image before;
    Image after;
    bool is_revision;
    NullableDatum start;
    NullableDatum finish;
    int key_size; /* 0 for NULL, like the next */
    int slots_size;
} LoggedChange;

static const struct varlena *value_of(const TupleTableSlot *row, int column)
{
    return row->tts_isnull[column] ? NULL : PG_DETOAST_DATUM(row->tts_values[column]);
}

static NullableDatum time_of(const TupleTableSlot *row, int column)
{
    return row->tts_isnull[column] ? NULL_COLUMN : (NullableDatum){row->tts_values[column]};
}

static Image image_of(const TupleTableSlot *row)
{
    if (!row)
        return (Image){0};
    const struct varlena *slots = value_of(row, SOLUTION_SLOTS);
    uint64 seed =
        hash_combine64(time_of(row, SOLUTION_START).value, time_of(row, SOLUTION_FINISH).value);
    Numeric severity = slots ? severity_of(unconstify(Jsonb *, (const Jsonb *)slots)) : NULL;
    return (Image){true, !row->tts_isnull[SOLUTION_FINISH], time_of(row, SOLUTION_START).value,
                   severity ? DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow,
                                                                 NumericGetDatum(severity)))
                            : -INFINITY,
                   slots ? hash_bytes_extended((const uint8 *)slots, (int)VARSIZE(slots), seed)
                         : seed};
}

void change_log_add(XactBuffer *buffer, const TupleTableSlot *before, const TupleTableSlot *after,
                    bool is_revision)
{
    const TupleTableSlot *row = after ? after : before;
    const struct varlena *key = value_of(row, SOLUTION_KEY);
    const struct varlena *slots = value_of(row, SOLUTION_SLOTS);
    StringInfoData bytes;
    LoggedChange entry;
    memset(&entry, 0, sizeof(entry));
    entry.solution_id = DatumGetInt64(row->tts_values[SOLUTION_ID]);
    entry.before = image_of(before);
    entry.after = image_of(after);
    entry.is_revision = is_revision;
    entry.start = time_of(row, SOLUTION_START);
    entry.finish = time_of(row, SOLUTION_FINISH);
    entry.key_size = key ? (int)VARSIZE(key) : 0;
    entry.slots_size = slots ? (int)VARSIZE(slots) : 0;
    initStringInfo(&bytes);
    appendBinaryStringInfo(&bytes, (const char *)&entry, sizeof(entry));
    if (key)
        appendBinaryStringInfo(&bytes, (const char *)key, entry.key_size);
    if (slots)
        appendBinaryStringInfo(&bytes, (const char *)slots, entry.slots_size);
    log_add(&buffer->changes, xact_tag(), &(Bytes){(uint8 *)bytes.data, bytes.len});
    pfree(bytes.data);
}

typedef struct NetChange {
    XactBuffer *buffer;
    JournalBatch journal;
    LoggedChange net; /* of the solution at hand */
    NullableDatum key;
    NullableDatum slots;
} NetChange;

static void publish_kind(NetChange *report, const char *kind)
{
    const MonitorRow *monitor = &report->buffer->monitor->stored;
    const LoggedChange *net = &report->net;
    if (monitor->keeps_changes)
        journal_add(&report->journal, report->buffer,
                    (NullableDatum[]){nullable_text(kind),
                                      {Int64GetDatum(net->solution_id)},
                                      report->key,
                                      net->start,
                                      net->finish,
                                      report->slots});
    else if (monitor->notifies)
        xact_notify(report->buffer, psprintf("%s " INT64_FORMAT, kind, net->solution_id));
}

/* New rows alone revise no ongoing episode, unless they move its start or change its severity. */
static void publish_solution(NetChange *report)
{
    const Image *before = &report->net.before;
    const Image *after = &report->net.after;
    const bool has_changed = before->exists && after->exists && before->digest != after->digest;
    const bool is_worse = has_changed && !after->is_finished && after->severity > before->severity;
    if (before->exists != after->exists)
        publish_kind(report, after->exists ? "raised" : "withdrawn");
    if (after->is_finished && !before->is_finished)
        publish_kind(report, "cleared");
    else if (has_changed &&
             (before->is_finished || before->start != after->start ||
              (!is_worse && (report->net.is_revision || after->severity != before->severity))))
        publish_kind(report, "revised");
    if (is_worse)
        publish_kind(report, "escalated");
}

static NullableDatum copy_value(const char *bytes, int size)
{
    return nullable_pointer(size > 0 ? memcpy(palloc(size), bytes, size) : NULL);
}

static void merge_entry(NetChange *report, const char *bytes, bool is_first)
{
    const LoggedChange earlier = report->net;
    LoggedChange *net = memcpy(&report->net, bytes, sizeof(LoggedChange));
    /* A row that was there and is logged as new is being reported for the first time. */
    if (!is_first && (net->before.exists || !earlier.after.exists)) {
        net->before = earlier.before;
        net->is_revision |= earlier.is_revision;
    }
    report->key = copy_value(bytes + sizeof(LoggedChange), net->key_size);
    report->slots = copy_value(bytes + sizeof(LoggedChange) + net->key_size, net->slots_size);
}

void change_log_publish(XactBuffer *buffer)
{
    if (log_is_empty(&buffer->changes))
        return;
    IntegerSort sort = integer_sort_begin(2, 3, (Oid[]){INT8OID, INT8OID, BYTEAOID});
    NetChange report = {buffer, {.memory = CurrentMemoryContext}};
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "predrel change", ALLOCSET_DEFAULT_SIZES);
    Bytes entry = {0};
    for (int64 number = 0; log_take(&buffer->changes, xact_tag(), &entry); number++) {
        text *bytes = cstring_to_text_with_len((const char *)entry.items, entry.count);
        integer_sort_put(&sort, (Datum[]){Int64GetDatum(((LoggedChange *)entry.items)->solution_id),
                                          Int64GetDatum(number), PointerGetDatum(bytes)});
        pfree(bytes);
    }

    MemoryContext caller = MemoryContextSwitchTo(scratch);
    for (bool is_first = true, has_more = integer_sort_next(&sort); has_more;) {
        MemoryContextReset(scratch);
        merge_entry(&report, VARDATA_ANY(DatumGetPointer(sort.row->tts_values[2])), is_first);
        has_more = integer_sort_next(&sort);
        is_first = !has_more || DatumGetInt64(sort.row->tts_values[0]) != report.net.solution_id;
        if (is_first)
            publish_solution(&report);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(scratch);
    journal_flush(&report.journal, buffer);
    integer_sort_end(&sort);
}
