#include "pg/live/apply/commit.h"

#include "access/xact.h"
#include "catalog/pg_subscription.h"
#include "commands/async.h"
#include "replication/worker_internal.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/common/extension.h"
#include "pg/live/apply/apply.h"
#include "pg/live/apply/commit_hook.h"
#include "pg/live/launch/worker_launch.h"
#include "pg/live/output/change_log.h"
#include "pg/live/store/queue_table.h"
#include "pg/live/store/state.h"

#define MAX_SOLUTIONS 100000
#define MAX_CANDIDATES 100000000
#define MAX_ROUNDS 100
#define PATIENCE_MS 50

static List *buffers = NIL;

static void give_up(XactBuffer *buffer, MissReason reason, const char *cause)
{
    xact_discard(buffer);
    xact_add_miss(
        buffer, xact_tag(),
        &(Miss){reason, psprintf("The rows of one transaction were not used: %s.", cause)});
    xact_list_misses(buffer);
}

/* A monitor that reads live tables keeps the time of the keys that have written them. */
static Duration upstream_lag(const MonitorRow *monitor)
{
    Duration lag = -1;
    ListCell *cell;
    foreach (cell, monitor->depth > 1 ? buffers : NIL) {
        const XactBuffer *other = lfirst(cell);
        if (monitor_reads(monitor, other->monitor->stored.live_table))
            lag = max64(lag, other->lag);
    }
    return lag < 0 ? UNBOUNDED : lag;
}

/* Without a worker, a writer also takes the rows that earlier ones had to leave, if its snapshot
 * lets it. */
static void apply_own_rows(void *context)
{
    XactBuffer *buffer = context;
    const bool takes_queue = !IsolationUsesXactSnapshot() && !worker_is_running() &&
                             queue_has_work(buffer->monitor->stored.id, true);
    const Duration lag = upstream_lag(&buffer->monitor->stored);
    apply_waiting_rows(buffer, &(ApplyRequest){.advances_to = MOMENT_PAST,
                                               .takes_queue = takes_queue,
                                               .is_commit = true,
                                               .upstream_lag = &lag});
}

/* A subscriber keeps the locks of a transaction that it has prepared, and only it can commit that
 * one. */
static bool could_wait_for_itself(void)
{
    return MySubscription && MySubscription->twophasestate != LOGICALREP_TWOPHASE_STATE_DISABLED;
}

static void queue_with_notice(XactBuffer *buffer)
{
    queue_append(buffer->monitor, &buffer->batches, xact_tag());
    if (buffer->lacks_rows)
        queue_request_rebuild(buffer->monitor);
    buffer->lacks_rows = false;
    ereport(NOTICE,
            errmsg("the monitor of spec \"%s\" is busy, so these rows wait in its queue",
                   text_for_client(buffer->monitor->stored.name)),
            errhint("The worker, the next write or predrel.drain takes them from there."));
}

/* The commit waits only for other writers of its keys. If anything else is in the way, its rows are
 * queued. */
static void apply_or_queue(XactBuffer *buffer)
{
    const int own_timeout = LockTimeout;
    LockTimeout = PATIENCE_MS;
    state_waits_for_keys = !could_wait_for_itself();
    ErrorData *error = attempt_anything(apply_own_rows, buffer);
    LockTimeout = own_timeout;
    state_waits_for_keys = false;
    if (!error)
        return;
    if (!error_is_conflict(error))
        ReThrowError(error);
    queue_with_notice(buffer);
}

/* An update locks predrel._monitor, and drains the queues last, so it misses no row. */
static bool awaits_update(const Monitor *monitor)
{
    if (extension_is_current())
        return false;
    LockRelationOid(extension_relation("_monitor"), AccessShareLock);
    if (extension_is_current())
        return false;
    missed_warn(&monitor->stored, &(Miss){.detail = "Its rows wait until the extension is updated.",
                                          .hint = UPDATE_HINT});
    return true;
}

static void xact_deliver(XactBuffer *buffer)
{
    Monitor *monitor = buffer->monitor->is_valid
                           ? buffer->monitor
                           : monitor_find_for_writer(buffer->monitor->stored.name);
    bool is_gone = !monitor || monitor->stored.id != buffer->monitor->stored.id;
    if (is_gone) {
        xact_discard(buffer);
        buffer->lacks_rows = false;
    } else {
        xact_sort_out(xact_for(monitor));
        worker_note_use(monitor);
    }
    /* No savepoint is left that could undo its listing. */
    buffer->batches.overflowed = buffer->misses.overflowed = buffer->changes.overflowed =
        InvalidSubTransactionId;
    if (is_gone || (log_is_empty(&buffer->batches) && !buffer->lacks_rows))
        return;

    if (monitor->is_blocked || buffer->lacks_rows)
        queue_with_notice(buffer);
    else if (monitor->fault)
        give_up(buffer, MISS_BROKEN, monitor->fault);
    else if (++buffer->effort.rounds > MAX_ROUNDS)
        give_up(buffer, MISS_LIMIT, "its solutions keep leading to more rows of its sources");
    else if (awaits_update(monitor) || monitor->stored.is_queued)
        queue_append(monitor, &buffer->batches, xact_tag());
    else if (monitor->stored.can_repair || could_wait_for_itself())
        apply_or_queue(buffer);
    else
        apply_waiting_rows(buffer, &(ApplyRequest){.advances_to = MOMENT_PAST, .is_commit = true});
}

static bool is_empty(const XactBuffer *buffer)
{
    return buffer->raw.count == 0 && log_is_empty(&buffer->batches) &&
           log_is_empty(&buffer->misses) && !buffer->batches.overflowed && !buffer->lacks_rows;
}

/* A monitor's solutions can be the rows of a deeper one. */
static XactBuffer *next_to_deliver(void)
{
    XactBuffer *first = NULL;
    ListCell *cell;
    foreach (cell, buffers) {
        XactBuffer *buffer = lfirst(cell);
        if (!is_empty(buffer) &&
            (!first || monitor_compare(&buffer->monitor->stored, &first->monitor->stored) < 0))
            first = buffer;
    }
    return first;
}

static void publish_changes(XactBuffer *buffer)
{
    if (log_is_empty(&buffer->changes))
        return;
    PushActiveSnapshot(GetTransactionSnapshot());
    const Monitor *monitor = monitor_find_for_writer(buffer->monitor->stored.name);
    if (monitor && monitor->stored.id == buffer->monitor->stored.id)
        change_log_publish(buffer);
    PopActiveSnapshot();
}

static void deliver_all(void)
{
    /* A transaction can turn read-only after it has written. */
    bool was_read_only = XactReadOnly;
    ListCell *cell;
    XactReadOnly = false;
    for (XactBuffer *buffer; (buffer = next_to_deliver());) {
        CHECK_FOR_INTERRUPTS();
        PushActiveSnapshot(GetTransactionSnapshot());
        xact_deliver(buffer);
        PopActiveSnapshot();
    }
    foreach (cell, buffers)
        publish_changes(lfirst(cell));
    XactReadOnly = was_read_only;
}

static void send_notifications(XactBuffer *buffer, bool is_prepared)
{
    Bytes payload = {0};
    if (is_prepared && !log_is_empty(&buffer->notifications)) {
        PushActiveSnapshot(GetTransactionSnapshot());
        queue_append_notifications(buffer->monitor, &buffer->notifications, xact_tag());
        PopActiveSnapshot();
    }
    while (log_take(&buffer->notifications, xact_tag(), &payload))
        Async_Notify(buffer->monitor->stored.name,
                     pnstrdup((const char *)payload.items, payload.count));
}

static void at_transaction_event(XactEvent event, void *unused)
{
    ListCell *cell;
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        /* Only another extension's callback can have written since the hook. */
        deliver_all();
        foreach (cell, buffers) {
            send_notifications(lfirst(cell), event == XACT_EVENT_PRE_PREPARE);
            log_close(&((XactBuffer *)lfirst(cell))->notifications);
            log_close(&((XactBuffer *)lfirst(cell))->batches);
            log_close(&((XactBuffer *)lfirst(cell))->misses);
            log_close(&((XactBuffer *)lfirst(cell))->changes);
        }
    }
    buffers = NIL;
    xact_reset_tags();
}

static void at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                                    SubTransactionId parent, void *unused)
{
    ListCell *cell;
    foreach (cell, event == SUBXACT_EVENT_ABORT_SUB ? buffers : NIL)
        xact_roll_back(lfirst(cell), subtransaction);
}

XactBuffer *xact_for(Monitor *monitor)
{
    static bool is_listening = false;
    ListCell *cell;
    run_before_commit(deliver_all);
    foreach (cell, buffers) {
        XactBuffer *buffer = lfirst(cell);
        if (buffer->monitor->stored.id != monitor->stored.id)
            continue;
        if (buffer->monitor != monitor && !buffer->busy_since) {
            xact_evaluate(buffer);
            buffer->monitor = monitor;
        }
        return buffer;
    }
    if (!is_listening) {
        RegisterXactCallback(at_transaction_event, NULL);
        RegisterSubXactCallback(at_subtransaction_event, NULL);
        is_listening = true;
    }
    worker_revive(true);
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    XactBuffer *buffer = NEW(XactBuffer);
    buffer->monitor = monitor;
    buffer->lag = -1;
    buffer->effort = (Effort){MAX_SOLUTIONS, MAX_CANDIDATES};
    buffer->raw_memory =
        AllocSetContextCreate(TopTransactionContext, "predrel rows", ALLOCSET_DEFAULT_SIZES);
    RESERVE(buffer->raw, 1);
    RESERVE(buffer->values, 8);
    buffers = lappend(buffers, buffer);
    MemoryContextSwitchTo(caller);
    return buffer;
}
