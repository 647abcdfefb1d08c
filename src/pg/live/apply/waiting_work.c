#include "pg/live/apply/waiting_work.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/live/apply/asset_changes.h"
#include "pg/live/apply/rebuild.h"
#include "pg/live/store/queue_table.h"

int64 take_all_that_waits(XactBuffer *buffer, ApplyRequest request, Poller poll)
{
    Monitor *monitor = buffer->monitor;
    if (buffer->has_new_attributes)
        queue_request(monitor, REQUEST_ATTRIBUTES);
    buffer->has_new_attributes = false;
    CommandCounterIncrement();
    request.takes_queue =
        poll || monitor->stored.is_queued || queue_has_work(monitor->stored.id, false);
    if (!request.takes_queue)
        return apply_waiting_rows(buffer, &request);
    if (poll)
        monitor_lock_sources(monitor);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    const bool is_asked_to_rebuild = queue_take_requests(monitor, REQUEST_REBUILD);
    const bool reads_attributes =
        monitor->spec->attributes && (queue_take_requests(monitor, REQUEST_ATTRIBUTES) || poll);
    if (reads_attributes)
        queue_append(monitor, &buffer->batches, xact_tag());
    request.wakes_all_keys = is_asked_to_rebuild;
    CommandCounterIncrement();
    request.snapshot = RegisterSnapshot(GetLatestSnapshot());
    int64 added = reads_attributes ? assets_follow(buffer, request.snapshot) : -1;
    request.follows_rebuild = added >= 0;
    added = Max(added, 0);
    const PollResult polled =
        poll ? poll(buffer, request.advances_to, request.snapshot) : POLL_DONE;
    if (polled != POLL_FAILED)
        added += apply_waiting_rows(buffer, &request);
    if (is_asked_to_rebuild || polled == POLL_FOUND_OLD_CHANGE)
        added +=
            monitor_rebuild(buffer, (Rebuild){.trusts_states = true,
                                              .history_from = history_exact_start(&monitor->stored),
                                              .snapshot = request.snapshot});
    UnregisterSnapshot(request.snapshot);
    return added;
}
