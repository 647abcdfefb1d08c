/*
 * What one aggregate needs to know of a stretch of its input. Samples and time join the stretch,
 * and can leave it again in the same order. Measures and all kinds of windows are built on this.
 */
#pragma once

#include "core/flow/entry_queue.h"
#include "core/flow/exact_sum.h"
#include "core/flow/ranked_numbers.h"

/* These are for a slope. The summary's sum has the values. */
typedef struct Regression {
    BigNumber times;
    BigNumber squared_times;
    BigNumber products;
} Regression;

typedef struct Summary {
    Aggregate aggregate;
    double fraction;
    const FlowCell *input;
    bool counts_corners; /* A value with a slope can be extreme at any entry, and just before a
                            jump. */
    ExactSum sum;
    Duration covered; /* The input was not NULL, or was true, for so long. It can be UNBOUNDED. */
    int64_t known;    /* For an increase, this counts the entries that are not NULL. */
    Scalar found; /* This is the extreme, or the value that stands for a stretch without length. */
    Tick found_at;
    RankedNumbers ranked;
    Regression regression;
    EntryQueue
        *candidates; /* If samples leave, these can yet be the extreme. Otherwise it is NULL. */
} Summary;

static inline Summary summary_new(Aggregate aggregate, double fraction, const FlowCell *input)
{
    return (Summary){.aggregate = aggregate,
                     .fraction = fraction,
                     .input = input,
                     .counts_corners = aggregate_is_extreme(aggregate) && input->node->has_slope,
                     .found = SCALAR_NULL};
}

/* Makes the stretch empty, and keeps most of the memory. */
void summary_clear(Summary *summary);
void summary_free(Summary *summary);
/* For min and max: the input had this value, which is not NULL, at that time. */
void summary_offer(Summary *summary, Tick at, int64_t word);
/* `times` is 1 for an entry that joins, and -1 for one that leaves. */
void summary_count_entry(Summary *summary, const TrackEntry *entry, int times);
/* The same for the time between two ticks, in which the input followed the segment. */
void summary_count_time(Summary *summary, const TrackSegment *segment, Tick from, Tick to,
                        int times);
/* A duration is in microseconds. */
Scalar summary_result(Summary *summary);
void summary_code(ShapeCodec *shapes, Summary *summary);

/* For min and max: whether `a` is strictly the more extreme of two values. */
static inline bool summary_prefers(const Summary *summary, int64_t a, int64_t b)
{
    const int order = cell_compare(summary->input, a, b);
    return aggregate_is_minimum(summary->aggregate) ? order < 0 : order > 0;
}
