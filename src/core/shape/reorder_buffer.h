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
} ReorderBuffer;

/* How far a stream is complete. */
typedef struct Horizon {
    Moment first_start; /* no row to come starts earlier */
    Moment acts_until;  /* readings up to here are acted on */
} Horizon;

/* Also makes a used stream new. */
void reorder_start(ReorderBuffer *stream, const Shaping *shaping, IdOrder ids, Intervals *output);
/* The first start that is not late. */
Moment reorder_admits(const ReorderBuffer *stream, Horizon horizon);
void reorder_add(ReorderBuffer *stream, const Row *row);
/* Gives an ongoing row with the same start and id this row's end. False if there is none. */
bool reorder_finish_row(ReorderBuffer *stream, const Row *row);
/* Puts out the intervals that are final. */
void reorder_settle(ReorderBuffer *stream, Horizon horizon);
/*
 * After settling: puts out the open intervals too, using `scratch`. Returns the earliest start of
 * any other that is still to come.
 */
Moment reorder_foresee(const ReorderBuffer *stream, Shaper *scratch);
/* Whether it would treat rows to come as a new stream would. */
bool reorder_is_idle(const ReorderBuffer *stream);
