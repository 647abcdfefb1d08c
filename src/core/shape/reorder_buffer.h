/* One process of one key in a monitor: rows wait here until the horizon lets them be shaped. */
#pragma once

#include "core/shape/shaper.h"

typedef VECTOR(Row) Rows;

typedef struct ReorderBuffer {
    Shaper shaper; /* has taken only what can no longer change */
    Rows waiting;  /* in order of their starts */
    bool is_sorted;
    Moment newest; /* the latest start so far */
    uint32_t next_serial;
    Moment reached;   /* rows that start earlier are late, whatever the horizon is now */
    Moment first_end; /* This is the earliest end of the rows since the last checkpoint. */
} ReorderBuffer;

/* How far a stream is complete. */
typedef struct Horizon {
    Moment first_start; /* no row to come starts earlier */
    Moment acts_until;  /* readings up to here are acted on */
} Horizon;

/* Retention judges a row by this time. */
static inline Moment reorder_end_of(const ReorderBuffer *stream, const Row *row)
{
    return stream->shaper.shaping->readings ? row->span.start_hi
           : span_is_ongoing(&row->span)    ? MOMENT_FUTURE
                                            : row->span.end_lo;
}

/* Also makes a used stream new. */
void reorder_start(ReorderBuffer *stream, const Shaping *shaping, IdOrder ids, Intervals *output);
/* `to` keeps its own memory, and is zeroed before the first copy. */
void reorder_copy(ReorderBuffer *to, const ReorderBuffer *from);
/* The first start that is not late. */
Moment reorder_admits(const ReorderBuffer *stream, Horizon horizon);
void reorder_add(ReorderBuffer *stream, const Row *row);
void reorder_sort(ReorderBuffer *stream);
/* Gives an ongoing row with the same start and id this row's end. False if there is none. */
bool reorder_finish_row(ReorderBuffer *stream, const Row *row);
/* Puts out the intervals that are final. */
void reorder_settle(ReorderBuffer *stream, Horizon horizon);
/*
 * After settling: puts out the other intervals too, using `scratch`. Returns the earliest start of
 * any that is still to come. Without `trusts_ends`, they are all open, and held ends are unknown.
 */
Moment reorder_foresee(const ReorderBuffer *stream, Shaper *scratch, bool trusts_ends);
/*
 * In place of settling, for a flow: hands on the rows that are acted on, up to the first whose end
 * can change. Returns the time before which all have been handed on.
 */
Moment reorder_release(ReorderBuffer *stream, Horizon horizon, RowSink sink, void *context);
/* Forgets the ends after `time` of the rows that wait. */
void reorder_forget_ends(ReorderBuffer *stream, Moment time);
/* Hands on the ongoing rows, and forgets them. */
void reorder_forget_ongoing(ReorderBuffer *stream, RowSink sink, void *context);
/* For readings: takes over how far another has come, which has had more of them but no turn. */
void reorder_catch_up(ReorderBuffer *stream, const ReorderBuffer *ahead);
/* Whether it would treat rows to come as a new stream would. */
bool reorder_is_idle(const ReorderBuffer *stream);
/* Returns the first known end after `time` of a row that waits, or MOMENT_FUTURE. */
Moment reorder_first_end_after(const ReorderBuffer *stream, Moment time);
