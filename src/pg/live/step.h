/* One step of a monitor: takes waiting rows, and brings the keys that they concern up to date. */
#ifndef PREDREL_STEP_H
#define PREDREL_STEP_H

#include "pg/live/follower.h"
#include "pg/live/inbox.h"

typedef struct StepRequest {
    Moment advances_to; /* or MOMENT_PAST */
    bool takes_queue;
    SolutionBuffer *echo;
} StepRequest;

/* Takes the inbox's batches. Returns the number of new solutions. */
int64 step_run(Inbox *inbox, const StepRequest *request);
/*
 * Feeds the follower's rows to their keys. With all keys locked, the others get the shared rows and
 * the advance. Without a table, it begins from nothing and stores nothing.
 */
void step_visit_keys(Follower *follower, StateTable *table);

#endif
