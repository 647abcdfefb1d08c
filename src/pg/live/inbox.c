#include "pg/live/inbox.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/live/commit_hook.h"
#include "pg/live/queue.h"
#include "pg/live/step.h"

static List *inboxes = NIL;
static SubTransactionId last_tag = InvalidSubTransactionId;

SubTransactionId inbox_tag(void)
{
    SubTransactionId current = GetCurrentSubTransactionId();
    return last_tag = Max(last_tag, current);
}

static bool is_empty(const Inbox *inbox)
{
    return inbox->raw.count == 0 && journal_is_empty(&inbox->batches) &&
           journal_is_empty(&inbox->misses);
}

/* A monitor's solutions can be the rows of a deeper one. */
static Inbox *next_to_deliver(void)
{
    Inbox *first = NULL;
    ListCell *cell;
    foreach (cell, inboxes) {
        Inbox *inbox = lfirst(cell);
        int order = first ? inbox->monitor->depth - first->monitor->depth : -1;
        if (!is_empty(inbox) &&
            (order < 0 || (order == 0 && strcmp(inbox->monitor->name, first->monitor->name) < 0)))
            first = inbox;
    }
    return first;
}

static void deliver_all(void)
{
    /* A transaction can turn read-only after it has written. */
    bool was_read_only = XactReadOnly;
    XactReadOnly = false;
    for (Inbox *inbox; (inbox = next_to_deliver());) {
        CHECK_FOR_INTERRUPTS();
        PushActiveSnapshot(GetTransactionSnapshot());
        inbox_deliver(inbox);
        PopActiveSnapshot();
    }
    XactReadOnly = was_read_only;
}

static void at_transaction_event(XactEvent event, void *unused)
{
    ListCell *cell;
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        /* Something is left only if CLOSE ALL has cancelled the hook. */
        deliver_all();
        foreach (cell, inboxes) {
            journal_close(&((Inbox *)lfirst(cell))->batches);
            journal_close(&((Inbox *)lfirst(cell))->misses);
        }
    }
    inboxes = NIL;
    last_tag = InvalidSubTransactionId;
}

static void at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                                    SubTransactionId parent, void *unused)
{
    ListCell *cell;
    foreach (cell, event == SUBXACT_EVENT_ABORT_SUB ? inboxes : NIL) {
        Inbox *inbox = lfirst(cell);
        for (; inbox->raw.count > 0 && LAST(inbox->raw).tag >= subtransaction; inbox->raw.count--)
            inbox->values.count = LAST(inbox->raw).first_value;
        inbox->evaluated = Min(inbox->evaluated, inbox->raw.count);
        journal_roll_back(&inbox->batches, subtransaction);
        journal_roll_back(&inbox->misses, subtransaction);
        if (inbox->busy_since >= subtransaction)
            inbox->busy_since = InvalidSubTransactionId;
    }
}

Inbox *inbox_for(Monitor *monitor)
{
    static bool is_listening = false;
    ListCell *cell;
    run_before_commit(deliver_all);
    foreach (cell, inboxes) {
        Inbox *inbox = lfirst(cell);
        if (inbox->monitor->id != monitor->id)
            continue;
        if (inbox->monitor != monitor && !inbox->busy_since) {
            inbox_evaluate(inbox);
            inbox->monitor = monitor;
        }
        return inbox;
    }
    if (!is_listening) {
        RegisterXactCallback(at_transaction_event, NULL);
        RegisterSubXactCallback(at_subtransaction_event, NULL);
        is_listening = true;
    }
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    Inbox *inbox = NEW(Inbox);
    inbox->monitor = monitor;
    inbox->raw_memory =
        AllocSetContextCreate(TopTransactionContext, "predrel rows", ALLOCSET_DEFAULT_SIZES);
    RESERVE(inbox->raw, 1);
    RESERVE(inbox->values, 8);
    inboxes = lappend(inboxes, inbox);
    MemoryContextSwitchTo(caller);
    return inbox;
}

static void add_note(Inbox *inbox, SubTransactionId tag, int skipped, const Miss *miss)
{
    Bytes bytes = {0};
    Codec codec = codec_writer(&bytes);
    Miss copy = miss ? *miss : (Miss){0};
    codec_unsigned(&codec, skipped);
    miss_code(&codec, &copy, &(Span){0});
    journal_add(&inbox->misses, tag, &bytes);
    pfree(bytes.items);
}

void inbox_add_miss(Inbox *inbox, SubTransactionId tag, const Miss *miss)
{
    add_note(inbox, tag, 0, miss);
}

void inbox_add_skipped(Inbox *inbox, SubTransactionId tag, int count)
{
    if (count > 0)
        add_note(inbox, tag, count, NULL);
}

void inbox_sort_out(Inbox *inbox)
{
    MissedRows missed = {0};
    Bytes bytes = {0};
    int64 skipped = 0;
    inbox_require_idle(inbox);
    inbox_evaluate(inbox);
    while (journal_take(&inbox->misses, inbox_tag(), &bytes)) {
        Codec codec = codec_reader(bytes.items, bytes.count);
        Miss miss = {0};
        Span stamp = {0};
        CHECK_FOR_INTERRUPTS();
        skipped += (int64)codec_unsigned(&codec, 0);
        miss_code(&codec, &miss, &stamp);
        if (miss.reason)
            missed_add(&missed, inbox->monitor, &miss);
    }
    missed_finish(&missed, inbox->monitor);
    if (skipped > 0)
        ereport(NOTICE, errmsg("the monitor of spec \"%s\" skipped " INT64_FORMAT
                               " %s with a NULL stamp, key or holds",
                               inbox->monitor->name, skipped, skipped == 1 ? "row" : "rows"));
}

void inbox_discard(Inbox *inbox)
{
    Bytes bytes = {0};
    inbox_require_idle(inbox);
    /* Taken rather than dropped, since a rollback to a savepoint may want them back. */
    inbox_evaluate(inbox);
    while (journal_take(&inbox->batches, inbox_tag(), &bytes) ||
           journal_take(&inbox->misses, inbox_tag(), &bytes))
        CHECK_FOR_INTERRUPTS();
}

void inbox_deliver(Inbox *inbox)
{
    Monitor *monitor =
        inbox->monitor->is_valid ? inbox->monitor : monitor_find(inbox->monitor->name);
    if (!monitor || monitor->id != inbox->monitor->id) {
        inbox_discard(inbox);
        return;
    }
    inbox_sort_out(inbox_for(monitor));
    if (journal_is_empty(&inbox->batches))
        return;
    if (monitor->fault) {
        inbox_discard(inbox);
        inbox_add_miss(
            inbox, inbox_tag(),
            &(Miss){"monitor broken",
                    psprintf("The rows of one transaction were not used: %s.", monitor->fault)});
        inbox_sort_out(inbox);
    } else if (monitor->is_queued)
        queue_append(monitor, &inbox->batches);
    else
        step_run(inbox, &(StepRequest){.advances_to = MOMENT_PAST});
}

void inbox_require_idle(const Inbox *inbox)
{
    if (inbox->busy_since)
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("the monitor of spec \"%s\" was called from its own work", inbox->monitor->name),
            errhint("Its expressions, and triggers on its live table, must not call it."));
}
