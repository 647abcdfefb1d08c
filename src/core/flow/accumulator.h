/* One aggregate of a measure, over one interval. Its size does not grow with the samples. */
#pragma once

#include "core/flow/exact_sum.h"
#include "core/flow/flow_plan.h"
#include "core/flow/track.h"

typedef struct Accumulator {
    Aggregate aggregate;
    TrackReader reader;
    Tick since;   /* the reader's value has been in force from here */
    Scalar found; /* the extreme, the first or the latest value */
    bool has_state;
    double total;
    Duration covered; /* UNBOUNDED if it is infinite */
    ExactSum sum;
} Accumulator;

/* `reader` has taken all entries before `start`. */
Accumulator accumulator_start(Aggregate aggregate, const TrackReader *reader, Tick start);
/* Takes the entries before `limit`, which must lie in the interval. */
void accumulator_advance(Accumulator *accumulator, Tick limit);
/* For the ticks before `end`. The state at the end counts only if that is before `frontier`. Once.
 */
Scalar accumulator_finish(Accumulator *accumulator, Tick end, Tick frontier);
/* For count, sum, avg and stddev. */
Scalar aggregate_of_sum(Aggregate aggregate, ExactSum *sum);
