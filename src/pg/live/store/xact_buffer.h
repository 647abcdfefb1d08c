/* What this transaction has written for one monitor. */
#pragma once

#include "pg/live/catalog/missed.h"
#include "pg/live/catalog/monitor.h"
#include "pg/live/store/savepoint_log.h"

typedef enum Change {
    CHANGE_INSERT,
    CHANGE_OLD,
    CHANGE_NEW,
    CHANGE_GONE,
    CHANGE_DELETED,
    CHANGE_REMOVED /* by a DELETE, which only a maintained monitor hears of */
} Change;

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

/* Of the rows that were neither input nor missed, or gave cause for a NOTICE. */
typedef struct RowTally {
    int64 skipped;
    int64 odd_times; /* local times that the clocks skipped or repeated */
} RowTally;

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
    Duration lag; /* This is the greatest lag of the keys whose solutions it has written, or -1. */
    SavepointLog misses; /* each with a RowTally; one without a reason has only that */
    SavepointLog notifications;
    SavepointLog changes;
    bool may_repeat;         /* a repair may have read rows whose triggers have yet to fire */
    bool lacks_rows;         /* Some rows could not be kept, since the monitor was blocked. */
    bool has_new_attributes; /* The transaction has written to the source of an attribute. */
    bool has_locked_live_table;
    Effort effort;
    Effort effort_before_run; /* Work that is rolled back does not count. */
} XactBuffer;

/* For what is added to a buffer, or taken from it, now. */
SubTransactionId xact_tag(void);
void xact_reset_tags(void);
void xact_roll_back(XactBuffer *buffer, SubTransactionId subtransaction);
void xact_add_miss(XactBuffer *buffer, SubTransactionId tag, const Miss *miss);
void xact_add_counts(XactBuffer *buffer, SubTransactionId tag, RowTally counts);
/* Sent at the commit. A prepared transaction can't do that, and leaves it in the queue. */
void xact_notify(XactBuffer *buffer, const char *payload);
/* Writes the misses so far to predrel.missed, with a WARNING. */
void xact_list_misses(XactBuffer *buffer);
/* Refuses a call that comes, through a trigger or a function, from the monitor's own work. */
void xact_require_idle(const XactBuffer *buffer);
