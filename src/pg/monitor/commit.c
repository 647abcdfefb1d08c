#include "pg/monitor/commit.h"

#include "access/xact.h"
#include "catalog/pg_subscription.h"
#include "commands/async.h"
#include "replication/worker_internal.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/monitor/apply.h"
#include "pg/monitor/commit_hook.h"
#include "pg/monitor/queue_table.h"

#define MAX_SOLUTIONS 100000
#define MAX_CANDIDATES 100000000
#define MAX_ROUNDS 100

static List *inboxes = NIL;

static void give_up(Inbox *inbox, const char *reason, const char *cause)
{
    inbox_discard(inbox);
    inbox_add_miss(
        inbox, inbox_tag(),
        &(Miss){reason, psprintf("The rows of one transaction were not used: %s.", cause)});
    inbox_list_misses(inbox);
}

static void step_without_waiting(void *context)
{
    Inbox *inbox = context;
    int level = NewGUCNestLevel();
    setting_override("lock_timeout", "20ms");
    step_run(inbox, &(StepRequest){MOMENT_PAST, queue_has_work(inbox->monitor, false), true});
    AtEOXact_GUC(true, level);
}

/*
 * A subscriber keeps the locks of a transaction that it has prepared, and only it can commit that
 * one. So rather than wait for itself, it leaves the rows in the queue for its next step.
 */
static void step_for_two_phase_subscriber(Inbox *inbox)
{
    ErrorData *error = attempt_anything(step_without_waiting, inbox);
    if (error && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
        ReThrowError(error);
    if (error)
        queue_append(inbox->monitor, &inbox->batches, inbox_tag());
}

static void inbox_deliver(Inbox *inbox)
{
    Monitor *monitor =
        inbox->monitor->is_valid ? inbox->monitor : monitor_find(inbox->monitor->name);
    bool is_gone = !monitor || monitor->id != inbox->monitor->id;
    if (is_gone)
        inbox_discard(inbox);
    else
        inbox_sort_out(inbox_for(monitor));
    /* No savepoint is left that could undo its listing. */
    inbox->batches.overflowed = inbox->misses.overflowed = InvalidSubTransactionId;
    if (is_gone || journal_is_empty(&inbox->batches))
        return;

    if (monitor->fault)
        give_up(inbox, "monitor broken", monitor->fault);
    else if (++inbox->effort.rounds > MAX_ROUNDS)
        give_up(inbox, "limit", "its solutions keep leading to more rows of its sources");
    else if (monitor->is_queued)
        queue_append(monitor, &inbox->batches, inbox_tag());
    else if (MySubscription && MySubscription->twophasestate != LOGICALREP_TWOPHASE_STATE_DISABLED)
        step_for_two_phase_subscriber(inbox);
    else
        step_run(inbox, &(StepRequest){MOMENT_PAST, .is_limited = true});
}

static bool is_empty(const Inbox *inbox)
{
    return inbox->raw.count == 0 && journal_is_empty(&inbox->batches) &&
           journal_is_empty(&inbox->misses) && !inbox->batches.overflowed;
}

/* A monitor's solutions can be the rows of a deeper one. */
static Inbox *next_to_deliver(void)
{
    Inbox *first = NULL;
    ListCell *cell;
    foreach (cell, inboxes) {
        Inbox *inbox = lfirst(cell);
        if (!is_empty(inbox) && (!first || monitor_compare(inbox->monitor, first->monitor) < 0))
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

static void send_notifications(Inbox *inbox, bool is_prepared)
{
    Bytes payload = {0};
    if (is_prepared && !journal_is_empty(&inbox->notifications)) {
        PushActiveSnapshot(GetTransactionSnapshot());
        queue_append_notifications(inbox->monitor, &inbox->notifications, inbox_tag());
        PopActiveSnapshot();
    }
    while (journal_take(&inbox->notifications, inbox_tag(), &payload))
        Async_Notify(inbox->monitor->name, pnstrdup((const char *)payload.items, payload.count));
}

static void at_transaction_event(XactEvent event, void *unused)
{
    ListCell *cell;
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        /* Only another extension's callback can have written since the hook. */
        deliver_all();
        foreach (cell, inboxes) {
            send_notifications(lfirst(cell), event == XACT_EVENT_PRE_PREPARE);
            journal_close(&((Inbox *)lfirst(cell))->notifications);
            journal_close(&((Inbox *)lfirst(cell))->batches);
            journal_close(&((Inbox *)lfirst(cell))->misses);
        }
    }
    inboxes = NIL;
    inbox_reset_tags();
}

static void at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                                    SubTransactionId parent, void *unused)
{
    ListCell *cell;
    foreach (cell, event == SUBXACT_EVENT_ABORT_SUB ? inboxes : NIL)
        inbox_roll_back(lfirst(cell), subtransaction);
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
    inbox->effort = (Effort){MAX_SOLUTIONS, MAX_CANDIDATES};
    inbox->raw_memory =
        AllocSetContextCreate(TopTransactionContext, "predrel rows", ALLOCSET_DEFAULT_SIZES);
    RESERVE(inbox->raw, 1);
    RESERVE(inbox->values, 8);
    inboxes = lappend(inboxes, inbox);
    MemoryContextSwitchTo(caller);
    return inbox;
}
