/* Works off all that waits for a monitor: new attributes, rows, and requests for a rebuild. */
#pragma once

#include "pg/live/apply/apply.h"

typedef enum PollResult {
    POLL_FAILED, /* The monitor is stale until the sources can be read. */
    POLL_DONE,
    POLL_FOUND_OLD_CHANGE
} PollResult;

typedef PollResult (*Poller)(XactBuffer *buffer, Moment to, Snapshot snapshot);

/* `poll` brings more rows under the queue's snapshot, or is NULL. Returns the new solutions'
 * number. */
int64 take_all_that_waits(XactBuffer *buffer, ApplyRequest request, Poller poll);
