#include "pg/live/input/advance.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/live/apply/commit.h"
#include "pg/live/apply/rebuild.h"
#include "pg/live/catalog/chunks.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/catalog/readers.h"
#include "pg/live/input/poll.h"
#include "pg/live/store/queue_table.h"

typedef struct Advance {
    XactBuffer *buffer;
    ApplyRequest request;
    int64 added;
} Advance;

static void take_all_that_waits(void *context)
{
    Advance *advance = context;
    Monitor *monitor = advance->buffer->monitor;
    ApplyRequest request = advance->request;
    const bool polls = is_polled(monitor) && request.advances_to != MOMENT_PAST;
    request.takes_queue =
        polls || monitor->stored.is_queued || queue_has_work(monitor->stored.id, false);
    if (!request.takes_queue) {
        advance->added = apply_waiting_rows(advance->buffer, &request);
        return;
    }
    if (polls)
        monitor_lock_sources(monitor);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    const bool is_asked_to_rebuild = queue_take_rebuild_requests(monitor);
    request.wakes_all_keys = is_asked_to_rebuild;
    CommandCounterIncrement();
    request.snapshot = RegisterSnapshot(GetLatestSnapshot());
    const PollResult poll =
        polls ? poll_sources(advance->buffer, request.advances_to, request.snapshot) : POLL_DONE;
    if (poll != POLL_FAILED)
        advance->added = apply_waiting_rows(advance->buffer, &request);
    if (is_asked_to_rebuild || poll == POLL_FOUND_OLD_CHANGE)
        advance->added += monitor_rebuild(
            monitor, (Rebuild){.trusts_states = true,
                               .history_from = history_exact_start(&monitor->stored),
                               .snapshot = request.snapshot});
    UnregisterSnapshot(request.snapshot);
}

/* They follow only as far as the clock, since an advance cannot be taken back. */
static void advance_readers(const MonitorRow *monitor, Moment to)
{
    const Readers *readers = readers_of(monitor->live_table);
    FOR_EACH (listed, readers->all) {
        Monitor *reader = listed->can_repair && listed->has_triggers
                              ? monitor_hold(listed->name, monitor_find)
                              : NULL;
        if (reader && !reader->fault) {
            xact_sort_out(xact_for(reader));
            monitor_advance(xact_for(reader),
                            (ApplyRequest){.advances_to = min64(to, monitor_now())});
        }
    }
}

int64 monitor_advance(XactBuffer *buffer, ApplyRequest request)
{
    const MonitorRow *stored = &buffer->monitor->stored;
    Advance advance = {.buffer = buffer, .request = request};
    check_stack_depth();
    chunks_review(stored);
    /* A repair under the snapshot of a queue or a poll fails if it finds that rows have moved. */
    retry_serialization_failures(take_all_that_waits, &advance);
    if (request.advances_to != MOMENT_PAST)
        advance_readers(stored, request.advances_to);
    return advance.added;
}
