#include "pg/live/input/advance.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/live/catalog/chunks.h"
#include "pg/live/input/poll.h"
#include "pg/live/store/state.h"

typedef struct Advance {
    XactBuffer *buffer;
    ApplyRequest request;
    int64 added;
} Advance;

static void poll_and_apply(void *context)
{
    Advance *advance = context;
    const Monitor *monitor = advance->buffer->monitor;
    const Moment to = advance->request.advances_to;
    if (!is_polled(monitor) || to == MOMENT_PAST) {
        advance->added = apply_waiting_rows(advance->buffer, &advance->request);
        return;
    }
    poll_lock_sources(monitor);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    CommandCounterIncrement();
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    if (poll_sources(advance->buffer, to, snapshot))
        advance->added =
            apply_waiting_rows(advance->buffer, &(ApplyRequest){to, true, .snapshot = snapshot});
    UnregisterSnapshot(snapshot);
}

int64 monitor_advance(XactBuffer *buffer, ApplyRequest request)
{
    Advance advance = {.buffer = buffer, .request = request};
    chunks_review(&buffer->monitor->stored);
    /* A repair under the snapshot of a queue or a poll fails if it finds that rows have moved. */
    if (buffer->monitor->stored.is_maintained)
        retry_serialization_failures(poll_and_apply, &advance);
    else
        poll_and_apply(&advance);
    return advance.added;
}
