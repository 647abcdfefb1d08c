/* What this transaction has written for one monitor. */
#pragma once

#include "pg/monitor/savepoint_log.h"
#include "pg/monitor/missed.h"
#include "pg/monitor/monitor.h"

typedef enum Change { CHANGE_INSERT, CHANGE_OLD, CHANGE_NEW, CHANGE_GONE, CHANGE_DELETED } Change;

/*
 * A source row, not yet evaluated. An UPDATE gives two: the old one, then the new. One that it
 * moves out of a partition is gone, until it turns up in another. Replication shows a move as a
 * deleted row and an inserted one.
 */
typedef struct RawRow {
    Watched *watched;
    SubTransactionId tag;
    Change change;
    int first_value;
} RawRow;

/* What is left of the work that one commit may do for a monitor. */
typedef struct Effort {
    int64 solutions;
    int64 candidates;
    int rounds; /* so far; triggers on live tables can bring more rows */
} Effort;

typedef struct XactBuffer {
    Monitor *monitor;
    SubTransactionId busy_since; /* while its rows are evaluated or detected */

    VECTOR(RawRow) raw;
    VECTOR(NullableDatum) values;
    MemoryContext raw_memory;
    size_t raw_size;
    bool is_evaluating;
    int evaluated;      /* raw rows, if a cancel has cut that short */
    CommandId moved_by; /* the command that the last row that is gone went with */

    SavepointLog batches;
    SavepointLog misses; /* one without a reason counts skipped rows and NaNs */
    SavepointLog notifications;
    Effort effort;
} XactBuffer;

/* For what is added to a buffer, or taken from it, now. */
SubTransactionId xact_tag(void);
void xact_reset_tags(void);
void xact_roll_back(XactBuffer *buffer, SubTransactionId subtransaction);
void xact_add_miss(XactBuffer *buffer, SubTransactionId tag, const Miss *miss);
void xact_add_counts(XactBuffer *buffer, SubTransactionId tag, int skipped, int nans);
/* Sent at the commit. A prepared transaction can't do that, and leaves it in the queue. */
void xact_notify(XactBuffer *buffer, const char *payload);
/* Writes the misses so far to predrel.missed, with a WARNING. */
void xact_list_misses(XactBuffer *buffer);
/* Refuses a call that comes, through a trigger or a function, from the monitor's own work. */
void xact_require_idle(const XactBuffer *buffer);
