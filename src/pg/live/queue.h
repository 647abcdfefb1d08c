/* The batches that writers leave for a queued monitor, in predrel._queue. */
#ifndef PREDREL_LIVE_QUEUE_H
#define PREDREL_LIVE_QUEUE_H

#include "pg/live/journal.h"
#include "pg/live/monitor.h"

/* Takes all of the journal. It waits for no other writer. */
void queue_append(const Monitor *monitor, Journal *batches);
/* Deletes the batches that the snapshot sees, and passes each to `use` if that is not NULL. Needs
 * the exclusive lock. */
void queue_take(const Monitor *monitor, Snapshot snapshot,
                void (*use)(void *context, const void *bytes, size_t size), void *context);

#endif
