/* One aggregate of a measure, over one interval. Its size does not grow with the samples. */
#pragma once

#include "core/flow/cell.h"

typedef struct Accumulator {
    Aggregate aggregate;
    const FlowCell *input;
    TrackReader reader;
    Tick since;     /* the reader's value has been in force from here */
    Scalar found;   /* the extreme, the first or the latest value */
    bool has_state; /* the reader has passed the interval's start */
    double total;
    Duration covered; /* UNBOUNDED if it is infinite */
    ExactSum sum;
} Accumulator;

/* `reader` has taken all entries before `start`. */
Accumulator accumulator_start(Aggregate aggregate, const FlowCell *input, const TrackReader *reader,
                              Tick start);
/* Takes the entries before `limit`, which must lie in the interval. */
void accumulator_advance(Accumulator *accumulator, Tick limit);
/* For the ticks before `end`. The state at the end counts only if that is before `frontier`. Once.
 */
Scalar accumulator_finish(Accumulator *accumulator, Tick end, Tick frontier);
/* For count, sum, avg, stddev and increase, of the values of `cell`. */
Scalar aggregate_of_sum(Aggregate aggregate, const FlowCell *cell, ExactSum *sum);

/* For the same aggregates. `times` is 1, or -1 for a sample that leaves. */
static inline void aggregate_add_to_sum(Aggregate aggregate, const FlowCell *cell, ExactSum *sum,
                                        int64_t sample, int times)
{
    if (aggregate == AGGREGATE_COUNT)
        sum->count += times;
    else
        exact_sum_add(sum, word_as_number(sample), times,
                      aggregate == AGGREGATE_STDDEV ? SUM_OF_SQUARES
                      : cell->node->is_decimal      ? SUM_OF_MAGNITUDES
                                                    : NO_SECOND_SUM);
}

/* For min and max: whether `a` is strictly the more extreme of two values of `cell`. */
static inline bool aggregate_prefers(Aggregate aggregate, const FlowCell *cell, int64_t a,
                                     int64_t b)
{
    const int order = cell_compare(cell, a, b);
    return aggregate == AGGREGATE_MIN ? order < 0 : order > 0;
}
