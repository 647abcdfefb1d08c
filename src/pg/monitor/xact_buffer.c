#include "pg/monitor/xact_buffer.h"

#include "access/xact.h"

#include "pg/scan/extractor.h"

static SubTransactionId last_tag = InvalidSubTransactionId;

void inbox_reset_tags(void)
{
    last_tag = InvalidSubTransactionId;
}

SubTransactionId inbox_tag(void)
{
    SubTransactionId current = GetCurrentSubTransactionId();
    return last_tag = Max(last_tag, current);
}

void inbox_roll_back(Inbox *inbox, SubTransactionId subtransaction)
{
    for (; inbox->raw.count > 0 && LAST(inbox->raw).tag >= subtransaction; inbox->raw.count--)
        inbox->values.count = LAST(inbox->raw).first_value;
    inbox->evaluated = Min(inbox->evaluated, inbox->raw.count);
    journal_roll_back(&inbox->batches, subtransaction);
    journal_roll_back(&inbox->misses, subtransaction);
    journal_roll_back(&inbox->notifications, subtransaction);
    if (inbox->busy_since >= subtransaction)
        inbox->busy_since = InvalidSubTransactionId;
}

static void add_note(Inbox *inbox, SubTransactionId tag, int skipped, int nans, Miss miss)
{
    Bytes bytes = {0};
    Codec codec = codec_writer(&bytes);
    codec_unsigned(&codec, skipped);
    codec_unsigned(&codec, nans);
    miss_code(&codec, &miss, &(Span){0});
    journal_add(&inbox->misses, tag, &bytes);
    pfree(bytes.items);
}

void inbox_add_miss(Inbox *inbox, SubTransactionId tag, const Miss *miss)
{
    add_note(inbox, tag, 0, 0, *miss);
}

void inbox_add_counts(Inbox *inbox, SubTransactionId tag, int skipped, int nans)
{
    if (skipped + nans > 0)
        add_note(inbox, tag, skipped, nans, (Miss){0});
}

void inbox_notify(Inbox *inbox, const char *payload)
{
    journal_add(&inbox->notifications, inbox_tag(),
                &(Bytes){(uint8 *)payload, (int)strlen(payload)});
}

void inbox_list_misses(Inbox *inbox)
{
    const char *name = inbox->monitor->name;
    MissedRows missed = {0};
    Bytes bytes = {0};
    int64 skipped = 0;
    int64 nans = 0;
    while (journal_take(&inbox->misses, inbox_tag(), &bytes)) {
        Codec codec = codec_reader(bytes.items, bytes.count);
        Miss miss = {0};
        Span stamp = {0};
        skipped += (int64)codec_unsigned(&codec, 0);
        nans += (int64)codec_unsigned(&codec, 0);
        miss_code(&codec, &miss, &stamp);
        if (miss.reason)
            missed_add(&missed, inbox->monitor, &miss);
    }
    if (inbox->batches.overflowed || inbox->misses.overflowed || inbox->notifications.overflowed)
        missed_add(
            &missed, inbox->monitor,
            &(Miss){"limit", "One transaction wrote more than temp_file_limit has room for."});
    missed_finish(&missed, inbox->monitor);
    if (skipped > 0)
        ereport(NOTICE, errmsg("the monitor of spec \"%s\" skipped " INT64_FORMAT
                               " %s with a NULL stamp, key or holds",
                               name, skipped, skipped == 1 ? "row" : "rows"));
    if (nans > 0)
        notice_nans(nans, psprintf("the monitor of spec \"%s\"", name));
}

void inbox_require_idle(const Inbox *inbox)
{
    if (inbox->busy_since)
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("the monitor of spec \"%s\" was called from its own work", inbox->monitor->name),
            errhint("Its expressions, and triggers on its live table, must not call it."));
}
