/* One process of one key in a monitor: rows wait here until the horizon lets them be shaped. */
#pragma once

#include "core/shape/shaper.h"

typedef VECTOR(Row) Rows;

typedef struct Stream {
    Shaper shaper; /* has taken only what can no longer change */
    Rows waiting;  /* in order of their starts */
    bool is_sorted;
    Moment newest; /* the latest start so far */
    uint32_t next_serial;
} Stream;

/* How far a stream is complete. */
typedef struct Horizon {
    Moment first_start; /* no row to come starts earlier */
    Moment acts_until;  /* readings up to here are acted on */
} Horizon;

/* Also makes a used stream new. */
void stream_start(Stream *stream, const Shaping *shaping, IdOrder ids, Intervals *output);
/* The first start that is not late. */
Moment stream_admits(const Stream *stream, Horizon horizon);
void stream_add(Stream *stream, const Row *row);
/* Gives an ongoing row with the same start and id this row's end. False if there is none. */
bool stream_finish_row(Stream *stream, const Row *row);
/* Puts out the intervals that are final. */
void stream_settle(Stream *stream, Horizon horizon);
/*
 * After settling: puts out the open intervals too, using `scratch`. Returns the earliest start of
 * any other that is still to come.
 */
Moment stream_foresee(const Stream *stream, Shaper *scratch);
/* Whether it would treat rows to come as a new stream would. */
bool stream_is_idle(const Stream *stream);
