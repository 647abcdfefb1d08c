/*
 * Takes a key's rows from a reader a stretch of time at once, all processes together, so that a
 * driver can be stopped between two stretches with all rows up to one time.
 */
#pragma once

#include "core/live/live_feed.h"

typedef bool (*RowFilter)(void *context, int process, const Row *row);

typedef struct StretchLane {
    RowBlock unread;
    bool is_filtered; /* the first unread row has been kept */
    VECTOR(int64_t) words;
    int shown; /* rows */
} StretchLane;

typedef struct Stretch {
    RowReader rows;
    const Pattern *pattern;
    StretchLane *lanes; /* by process */
    RowReader *source;
    SlotSet processes;
    RowFilter keeps; /* it sees each row once */
    void *context;
    int64_t count; /* of the rows taken */
} Stretch;

Stretch *stretch_new(const Pattern *pattern);
void stretch_open(Stretch *stretch, RowReader *source, SlotSet processes, RowFilter keeps,
                  void *context);
/* False if no row is left. Otherwise, the first start of those that are. */
bool stretch_peek(Stretch *stretch, Moment *start);
/* The rows that start up to `least`, and then up to `most` until it has about `wanted`. */
void stretch_take(Stretch *stretch, Moment least, Moment most, int64_t wanted);
/* Those taken that start up to `through`, without any promise. */
Delivery stretch_deliver(Stretch *stretch, Moment through);
/* The first start or known end after `time`, of the rows taken; or MOMENT_FUTURE. */
Moment stretch_first_time_after(const Stretch *stretch, Moment time);

/* The earliest time at which the row changes anything; MOMENT_FUTURE if it only moves an open end.
 */
static inline Moment row_time(const Row *row)
{
    return !(row->flags & ROW_FINISHES)  ? row->span.start_lo
           : span_is_ongoing(&row->span) ? MOMENT_FUTURE
                                         : row->span.end_lo;
}
