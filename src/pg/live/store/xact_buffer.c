#include "pg/live/store/xact_buffer.h"

#include "access/xact.h"

#include "pg/scan/extractor.h"

static SubTransactionId last_tag = InvalidSubTransactionId;

void xact_reset_tags(void)
{
    last_tag = InvalidSubTransactionId;
}

SubTransactionId xact_tag(void)
{
    SubTransactionId current = GetCurrentSubTransactionId();
    return last_tag = Max(last_tag, current);
}

void xact_roll_back(XactBuffer *buffer, SubTransactionId subtransaction)
{
    for (; buffer->raw.count > 0 && LAST(buffer->raw).tag >= subtransaction; buffer->raw.count--)
        buffer->values.count = LAST(buffer->raw).first_value;
    ASSERT(buffer->raw.count == 0 || buffer->raw.items[0].tag <= LAST(buffer->raw).tag);
    buffer->evaluated = Min(buffer->evaluated, buffer->raw.count);
    log_roll_back(&buffer->batches, subtransaction);
    log_roll_back(&buffer->misses, subtransaction);
    log_roll_back(&buffer->notifications, subtransaction);
    log_roll_back(&buffer->changes, subtransaction);
    if (buffer->busy_since >= subtransaction)
        buffer->busy_since = InvalidSubTransactionId;
}

static void code_counts(Codec *codec, RowTally *counts)
{
    counts->skipped = codec_signed(codec, counts->skipped);
    counts->odd_times = codec_signed(codec, counts->odd_times);
}

static void add_note(XactBuffer *buffer, SubTransactionId tag, RowTally counts, Miss miss)
{
    Bytes bytes = {0};
    Codec codec = codec_writer(&bytes);
    code_counts(&codec, &counts);
    miss_code(&codec, &miss, &(Span){0});
    log_add(&buffer->misses, tag, &bytes);
    pfree(bytes.items);
}

void xact_add_miss(XactBuffer *buffer, SubTransactionId tag, const Miss *miss)
{
    add_note(buffer, tag, (RowTally){0}, *miss);
}

void xact_add_counts(XactBuffer *buffer, SubTransactionId tag, RowTally counts)
{
    if (counts.skipped + counts.odd_times > 0)
        add_note(buffer, tag, counts, (Miss){0});
}

void xact_notify(XactBuffer *buffer, const char *payload)
{
    log_add(&buffer->notifications, xact_tag(), &(Bytes){(uint8 *)payload, (int)strlen(payload)});
}

void xact_list_misses(XactBuffer *buffer)
{
    MissedRows missed = {0};
    Bytes bytes = {0};
    int64 skipped = 0;
    int64 odd_times = 0;
    while (log_take(&buffer->misses, xact_tag(), &bytes)) {
        Codec codec = codec_reader(bytes.items, bytes.count);
        Miss miss = {0};
        Span stamp = {0};
        RowTally counts = {0};
        code_counts(&codec, &counts);
        skipped += counts.skipped;
        odd_times += counts.odd_times;
        miss_code(&codec, &miss, &stamp);
        if (miss.is_cured)
            missed_cure(&buffer->monitor->stored, &miss);
        else if (miss.reason != MISS_NONE)
            missed_add(&missed, &buffer->monitor->stored, &miss);
    }
    if (buffer->batches.overflowed || buffer->misses.overflowed ||
        buffer->notifications.overflowed || buffer->changes.overflowed)
        missed_add(
            &missed, &buffer->monitor->stored,
            &(Miss){MISS_LIMIT, "One transaction wrote more than temp_file_limit has room for."});
    missed_finish(&missed, &buffer->monitor->stored);
    if (skipped + odd_times == 0)
        return;
    const char *name = text_for_client(buffer->monitor->stored.name);
    if (skipped > 0)
        ereport(NOTICE, errmsg("the monitor of spec \"%s\" skipped " INT64_FORMAT
                               " %s with a NULL stamp, key or holds",
                               name, skipped, skipped == 1 ? "row" : "rows"));
    if (odd_times > 0)
        ereport(WARNING, errcode(ERRCODE_WARNING),
                errmsg("the monitor of spec \"%s\" took " INT64_FORMAT
                       " %s whose local time does not exist, or exists twice",
                       name, odd_times, odd_times == 1 ? "row" : "rows"),
                errhint(LOCAL_TIME_HINT));
}

void xact_require_idle(const XactBuffer *buffer)
{
    if (buffer->busy_since)
        ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("the monitor of spec \"%s\" was called from its own work",
                       buffer->monitor->stored.name),
                errhint("Its expressions, and triggers on its live table, must not call it."));
}
