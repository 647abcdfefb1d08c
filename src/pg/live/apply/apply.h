/* One step of a monitor: takes waiting rows, and brings the keys that they concern up to date. */
#pragma once

#include "pg/live/apply/apply_keys.h"

typedef struct ApplyRequest {
    Moment advances_to; /* or MOMENT_PAST */
    bool takes_queue;
    bool wakes_all_keys;  /* A rebuild or a change of settings needs this first. */
    bool is_commit;       /* Then the work is limited, since statement_timeout no longer applies. */
    bool follows_rebuild; /* That may have read some of the rows already. */
    const ReturnSetInfo *echo;
    Snapshot snapshot; /* for the queue, or NULL for the newest */
    int64
        *due_keys; /* If this is set, so many due keys are visited at most. It then counts them. */
    const Duration *upstream_lag; /* This is set if other monitors have just written the rows. */
    Retirement *retirement;       /* or NULL */
} ApplyRequest;

/* Takes the buffer's batches. Returns the number of new solutions. */
int64 apply_waiting_rows(XactBuffer *buffer, const ApplyRequest *request);
