/*
 * How far back a monitor can repair or refresh. Its present is noted in predrel._present, where
 * rows are only added, so that writers never wait for each other.
 */
#pragma once

#include "pg/live/catalog/monitor_row.h"

typedef struct History {
    const MonitorRow *monitor;
    Moment clock;
    Moment from;       /* or MOMENT_PAST before the first row */
    Moment keeps_from; /* what that will be at least, once this is stored */
    Moment newest;     /* row or advance */
    Moment noted_newest;
    Moment noted_present;
    Moment last_start; /* later rows are not used. For a polled monitor, its user sets this */
    bool must_store;
} History;

History history_read(const MonitorRow *monitor);
/* The last writer may not have seen that a chunk was dropped. So a replay asks this. */
Moment history_exact_start(const MonitorRow *monitor);
/* A row or an advance has come. */
void history_note(History *history, Moment time);
/* Returns the time from which a row must be noted, as it will be once this history is stored. */
Moment history_next_note(const History *history);
/* Rows before this may be gone, however recent they are. */
void history_begin_at(History *history, Moment from);
void history_store(const History *history);

/* To delete a stream's oldest rows is retention if they all end before this time. */
Moment history_retention_limit(const History *history);
/* The same for the rows of a partition or a chunk, after which only a whole cell can begin. */
Moment history_dropping_limit(const History *history);
/* Has the history begin after such rows, which end before `before`. */
void history_note_dropped(History *history, Moment before);

/*
 * The history moves in steps, so all rows from one step to the next are purged together. These give
 * the first and the last time of such a cell. All cells before `keeps_from` count as one.
 */
Moment history_cell_start(const History *history, Moment time);
Moment history_cell_end(const History *history, Moment time);
/* For a history of this length. Cells begin at its multiples. */
Duration history_cell_length(Duration length);

/* Later rows are not used. */
static inline Moment history_last_start(const MonitorRow *monitor, Moment clock)
{
    return monitor->max_future == UNBOUNDED ? MOMENT_FUTURE
                                            : moment_add(clock, monitor->max_future);
}
