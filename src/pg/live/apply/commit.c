#include "pg/live/apply/commit.h"

#include "access/xact.h"
#include "commands/async.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/common/extension.h"
#include "pg/common/subscription.h"
#include "pg/live/apply/apply.h"
#include "pg/live/apply/commit_hook.h"
#include "pg/live/apply/skipping.h"
#include "pg/live/apply/waiting_work.h"
#include "pg/live/launch/worker_launch.h"
#include "pg/live/output/change_log.h"
#include "pg/live/store/held_records.h"
#include "pg/live/store/monitor_lock.h"
#include "pg/live/store/queue_table.h"

#define MAX_ROUNDS 100
#define PATIENCE_MS 50
/* To write a live table locks it, its sequence and its indexes. This leaves a third of the room. */
#define MAX_LIVE_TABLES (max_locks_per_xact * MaxBackends / 6)

static bool expects_rows = false;
static int locked_live_tables = 0;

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
    foreach (cell, monitor->depth > 1 ? buffers_list() : NIL) {
        const XactBuffer *other = lfirst(cell);
        if (monitor_reads(monitor, other->monitor->stored.live_table))
            lag = max64(lag, other->lag);
    }
    return lag < 0 ? UNBOUNDED : lag;
}

/* The rows of all of these buffers get one notice. */
static void queue_with_notice(List *run)
{
    ListCell *cell;
    foreach (cell, run) {
        XactBuffer *buffer = lfirst(cell);
        queue_append(buffer->monitor, &buffer->batches, xact_tag());
        if (buffer->lacks_rows)
            queue_request(buffer->monitor, REQUEST_REBUILD);
        buffer->lacks_rows = false;
    }
    ereport(NOTICE,
            list_length(run) == 1
                ? errmsg("the monitor of spec \"%s\" is busy, so these rows wait in its queue",
                         text_for_client(((XactBuffer *)linitial(run))->monitor->stored.name))
                : errmsg("the server has too few locks left, so these rows wait in the queues of "
                         "%d monitors",
                         list_length(run)),
            errhint("The worker, the next write or predrel.drain takes them from there."));
}

/* Without a worker, a writer also takes the rows that earlier ones had to leave, if its snapshot
 * lets it. */
static void apply_own_rows(void *context)
{
    List *run = context;
    const bool may_take_queues = !IsolationUsesXactSnapshot() && !worker_is_running();
    int done = 0;
    for (; done < list_length(run); done++) {
        XactBuffer *buffer = list_nth(run, done);
        const MonitorRow *monitor = &buffer->monitor->stored;
        const Duration lag = upstream_lag(monitor);
        const bool was_locked = buffer->has_locked_live_table;
        if (!was_locked && locked_live_tables >= MAX_LIVE_TABLES)
            break;
        /* A trigger on an earlier live table can have added rows, which a repair would read. */
        xact_sort_out(buffer);
        if (buffer->monitor->fault)
            continue;
        apply_waiting_rows(buffer, &(ApplyRequest){.advances_to = MOMENT_PAST,
                                                   .takes_queue = may_take_queues &&
                                                                  queue_has_work(monitor->id, true),
                                                   .is_commit = true,
                                                   .upstream_lag = &lag});
        locked_live_tables += buffer->has_locked_live_table && !was_locked;
    }
    if (done < list_length(run))
        queue_with_notice(list_copy_tail(run, done));
}

/* A subscriber keeps the locks of a transaction that it has prepared, and only it can commit that
 * one. */
static bool could_wait_for_itself(void)
{
    return subscription_has_two_phases();
}

/* The commit waits only for other writers of its keys. Any other lock soon gives an error. */
static ErrorData *attempt_impatiently(Work work, void *context)
{
    const int own_timeout = LockTimeout;
    LockTimeout = PATIENCE_MS;
    commit_waits_for_keys = !could_wait_for_itself();
    ErrorData *error = attempt_anything(work, context);
    LockTimeout = own_timeout;
    commit_waits_for_keys = false;
    return error;
}

/* If anything is in the way, all rows go to their monitors, which then meet the same obstacle. */
static void skip_rows_of_sleepers(void)
{
    List *tables = held_rows_close();
    if (tables == NIL)
        return;
    PushActiveSnapshot(GetTransactionSnapshot());
    ErrorData *error = attempt_impatiently(skipping_decide, tables);
    monitor_locks_in_bulk = false;
    if (error && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
        ReThrowError(error);
    if (error)
        held_records_forget();
    held_rows_hand_on(error != NULL);
    PopActiveSnapshot();
}

/*
 * If a lock or a conflict is in the way, the rows are queued. Many monitors share a subtransaction
 * at first, since each would take a transaction id.
 */
static void apply_or_queue(List *run)
{
    ListCell *cell;
    if (run == NIL)
        return;
    foreach (cell, run)
        ((XactBuffer *)lfirst(cell))->effort_before_run = ((XactBuffer *)lfirst(cell))->effort;
    ErrorData *error = attempt_impatiently(apply_own_rows, run);
    if (!error)
        return;
    /* A full table of locks has this code too. */
    const bool lacks_room = error->sqlerrcode == ERRCODE_OUT_OF_MEMORY && monitor_locks_in_bulk;
    if (!error_is_conflict(error) && !lacks_room)
        ReThrowError(error);
    foreach (cell, run)
        ((XactBuffer *)lfirst(cell))->effort = ((XactBuffer *)lfirst(cell))->effort_before_run;
    if (list_length(run) == 1 || lacks_room)
        queue_with_notice(run);
    else
        foreach (cell, run)
            apply_or_queue(list_make1(lfirst(cell)));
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

static void take_queue(void *buffer)
{
    take_all_that_waits(buffer, (ApplyRequest){.advances_to = MOMENT_PAST}, NULL);
}

/* The rows go through the queue, to follow the attributes. After any error, both wait there. */
static void deliver_attributes(XactBuffer *buffer)
{
    const Monitor *monitor = buffer->monitor;
    queue_append(monitor, &buffer->batches, xact_tag());
    queue_request(monitor, REQUEST_ATTRIBUTES);
    if (monitor->stored.is_queued || IsolationUsesXactSnapshot())
        return;
    ErrorData *error = attempt_impatiently(take_queue, buffer);
    if (error && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
        ReThrowError(error);
}

/* Returns whether the buffer has rows that are to be applied now. */
static bool prepare_delivery(XactBuffer *buffer)
{
    Monitor *monitor = buffer->monitor->is_valid
                           ? buffer->monitor
                           : monitor_find_for_writer(buffer->monitor->stored.name);
    bool is_gone = !monitor || monitor->stored.id != buffer->monitor->stored.id;
    if (is_gone) {
        xact_discard(buffer);
        buffer->lacks_rows = false;
    } else {
        xact_sort_out(buffer_for(monitor));
        worker_note_use(monitor);
    }
    /* No savepoint is left that could undo its listing. */
    buffer->batches.overflowed = buffer->misses.overflowed = buffer->changes.overflowed =
        InvalidSubTransactionId;
    const bool has_new_attributes = buffer->has_new_attributes && !is_gone;
    buffer->has_new_attributes = false;
    if (has_new_attributes && monitor->fault)
        queue_request(monitor, REQUEST_ATTRIBUTES);
    else if (has_new_attributes)
        deliver_attributes(buffer);
    if (is_gone || (log_is_empty(&buffer->batches) && !buffer->lacks_rows))
        return false;

    if (monitor->is_blocked || buffer->lacks_rows)
        queue_with_notice(list_make1(buffer));
    else if (monitor->fault)
        give_up(buffer, MISS_BROKEN, monitor->fault);
    else if (++buffer->effort.rounds > MAX_ROUNDS)
        give_up(buffer, MISS_LIMIT, "its solutions keep leading to more rows of its sources");
    else if (awaits_update(monitor) || monitor->stored.is_queued)
        queue_append(monitor, &buffer->batches, xact_tag());
    else
        return true;
    return false;
}

static void deliver(List *due)
{
    List *run = NIL;
    ListCell *cell;
    monitor_locks_in_bulk = list_length(buffers_list()) > max_locks_per_xact;
    foreach (cell, due) {
        XactBuffer *buffer = lfirst(cell);
        CHECK_FOR_INTERRUPTS();
        if (!prepare_delivery(buffer))
            continue;
        if (buffer->monitor->stored.can_repair || could_wait_for_itself()) {
            run = lappend(run, buffer);
            continue;
        }
        apply_or_queue(run);
        run = NIL;
        apply_waiting_rows(buffer, &(ApplyRequest){.advances_to = MOMENT_PAST, .is_commit = true});
    }
    apply_or_queue(run);
    monitor_locks_in_bulk = false;
}

static bool is_empty(const XactBuffer *buffer)
{
    return buffer->raw.count == 0 && log_is_empty(&buffer->batches) &&
           log_is_empty(&buffer->misses) && !buffer->batches.overflowed && !buffer->lacks_rows &&
           !buffer->has_new_attributes;
}

static int compare_buffers(const ListCell *a, const ListCell *b)
{
    return monitor_compare(&((XactBuffer *)lfirst(a))->monitor->stored,
                           &((XactBuffer *)lfirst(b))->monitor->stored);
}

/* A monitor's solutions can be the rows of a deeper one, so this returns only the least deep. */
static List *next_to_deliver(void)
{
    List *due = NIL;
    int least_depth = INT_MAX;
    ListCell *cell;
    foreach (cell, buffers_list()) {
        XactBuffer *buffer = lfirst(cell);
        const int depth = buffer->monitor->stored.depth;
        if (is_empty(buffer) || depth > least_depth)
            continue;
        due = lappend(depth < least_depth ? NIL : due, buffer);
        least_depth = depth;
    }
    list_sort(due, compare_buffers);
    return due;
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
    skip_rows_of_sleepers();
    for (List *due; (due = next_to_deliver());) {
        PushActiveSnapshot(GetTransactionSnapshot());
        deliver(due);
        PopActiveSnapshot();
    }
    held_records_store();
    foreach (cell, buffers_list())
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
    if (!log_is_empty(&buffer->notifications) && buffer->monitor->stored.keeps_changes)
        Async_Notify("predrel", "");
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
        foreach (cell, buffers_list()) {
            send_notifications(lfirst(cell), event == XACT_EVENT_PRE_PREPARE);
            log_close(&((XactBuffer *)lfirst(cell))->notifications);
            log_close(&((XactBuffer *)lfirst(cell))->batches);
            log_close(&((XactBuffer *)lfirst(cell))->misses);
            log_close(&((XactBuffer *)lfirst(cell))->changes);
        }
    }
    buffers_forget();
    held_rows_forget();
    held_records_forget();
    expects_rows = false;
    locked_live_tables = 0;
    monitor_locks_in_bulk = false;
    xact_reset_tags();
}

static void at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                                    SubTransactionId parent, void *unused)
{
    ListCell *cell;
    if (event != SUBXACT_EVENT_ABORT_SUB)
        return;
    foreach (cell, buffers_list())
        xact_roll_back(lfirst(cell), subtransaction);
    held_rows_roll_back(subtransaction);
    held_records_roll_back(subtransaction);
}

void commit_expect_rows(void)
{
    static bool is_listening = false;
    if (!is_listening) {
        RegisterXactCallback(at_transaction_event, NULL);
        RegisterSubXactCallback(at_subtransaction_event, NULL);
        is_listening = true;
    }
    run_before_commit(deliver_all);
    if (!expects_rows)
        worker_revive(true);
    expects_rows = true;
}

XactBuffer *xact_for(Monitor *monitor)
{
    commit_expect_rows();
    held_rows_release_all();
    return buffer_for(monitor);
}
