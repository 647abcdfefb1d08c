#include "pg/monitor/advance.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/monitor/apply.h"
#include "pg/monitor/chunks.h"
#include "pg/monitor/poll.h"
#include "pg/monitor/state.h"

int64 monitor_advance(XactBuffer *buffer, Moment to, bool takes_queue)
{
    const Monitor *monitor = buffer->monitor;
    chunks_review(&monitor->stored);
    if (!is_polled(monitor) || to == MOMENT_PAST)
        return apply_waiting_rows(buffer, &(ApplyRequest){to, takes_queue});

    poll_lock_sources(monitor);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    CommandCounterIncrement();
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    const int64 added =
        poll_sources(buffer, to, snapshot)
            ? apply_waiting_rows(buffer, &(ApplyRequest){to, true, .snapshot = snapshot})
            : 0;
    UnregisterSnapshot(snapshot);
    return added;
}
