/*
 * What waits for a monitor in predrel._queue: batches of rows, notifications that a prepared
 * transaction could not send, requests for a rebuild from writers that could not keep their rows,
 * and requests to read the attributes again.
 */
#pragma once

#include "pg/live/catalog/monitor.h"
#include "pg/live/store/savepoint_log.h"

typedef void (*BatchUser)(void *context, const void *bytes, size_t size);

/* Each takes all of the log, and waits for no other writer. */
void queue_append(const Monitor *monitor, SavepointLog *batches, SubTransactionId tag);
void queue_append_notifications(const Monitor *monitor, SavepointLog *payloads,
                                SubTransactionId tag);

typedef enum QueueRequest { REQUEST_REBUILD, REQUEST_ATTRIBUTES } QueueRequest;

void queue_request(const Monitor *monitor, QueueRequest request);
/* Deletes those requests, and returns whether there was one. All keys must be locked. */
bool queue_take_requests(const Monitor *monitor, QueueRequest request);
/* Whether it has anything, or with `only_rows`, any batch. */
bool queue_has_work(int32 monitor, bool only_rows);
/* Passes on each batch that the snapshot sees. */
void queue_read(const Monitor *monitor, Snapshot snapshot, BatchUser use, void *context);
/* With all keys locked: deletes what the snapshot sees, and moves notifications to the log. */
void queue_clear(const Monitor *monitor, Snapshot snapshot, SavepointLog *payloads,
                 SubTransactionId tag);
