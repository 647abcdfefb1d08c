#include "core/flow/accumulator.h"

Accumulator accumulator_start(Aggregate aggregate, const FlowCell *input, const TrackReader *reader,
                              Tick start)
{
    return (Accumulator){aggregate, input, *reader, .since = start, .found = SCALAR_NULL};
}

static inline bool is_extreme(Aggregate aggregate)
{
    return aggregate == AGGREGATE_MIN || aggregate == AGGREGATE_MAX;
}

static inline void offer_extreme(Accumulator *accumulator, Scalar value)
{
    if (accumulator->found.is_null || aggregate_prefers(accumulator->aggregate, accumulator->input,
                                                        value.word, accumulator->found.word))
        accumulator->found = value;
}

/* An increase leaves out the rise at its start, which belongs to the interval before. */
static inline void count_sample(Accumulator *accumulator, Scalar value)
{
    const Aggregate aggregate = accumulator->aggregate;
    if (is_extreme(aggregate))
        offer_extreme(accumulator, value);
    else if (aggregate <= AGGREGATE_STDDEV ||
             (aggregate == AGGREGATE_INCREASE && accumulator->has_state))
        aggregate_add_to_sum(aggregate, accumulator->input, &accumulator->sum, value.word, 1);
}

static inline void cover(Accumulator *accumulator, Duration length)
{
    accumulator->covered += min64(length, UNBOUNDED - accumulator->covered);
}

/* Only at a change, so that rounding does not depend on how the rows were batched. */
static inline void count_state(Accumulator *accumulator, Tick until)
{
    const Scalar value = accumulator->reader.value;
    const Tick since = accumulator->since;
    const Aggregate aggregate = accumulator->aggregate;
    const bool is_at_start = !accumulator->has_state;
    if (until <= since)
        return;
    if (aggregate == AGGREGATE_AT_END || (aggregate == AGGREGATE_AT_START && is_at_start))
        accumulator->found = value;
    accumulator->since = until;
    accumulator->has_state = true;
    if (value.is_null)
        return;

    if (is_extreme(aggregate)) {
        if (is_at_start)
            offer_extreme(accumulator, value);
    } else if (aggregate == AGGREGATE_TIME_AVG || aggregate == AGGREGATE_INTEGRAL) {
        const Duration length = ticks_apart(since, until);
        if (length > 0)
            accumulator->total += word_as_number(value.word) * seconds_of(length);
        cover(accumulator, length);
        accumulator->found = value;
    } else if (aggregate == AGGREGATE_DURATION)
        cover(accumulator, value.word > 0 ? ticks_apart(since, until) : 0);
    else if (aggregate == AGGREGATE_INCREASE)
        accumulator->found = scalar_of_number(0);
}

void accumulator_advance(Accumulator *accumulator, Tick limit)
{
    TrackReader *reader = &accumulator->reader;
    for (Tick at; (at = reader_peek(reader)) < limit;) {
        if (accumulator->aggregate > AGGREGATE_STDDEV)
            count_state(accumulator, at);
        if (reader_take(reader)->is_sample)
            count_sample(accumulator, reader->value);
    }
}

Scalar aggregate_of_sum(Aggregate aggregate, const FlowCell *cell, ExactSum *sum)
{
    if (aggregate == AGGREGATE_COUNT)
        return scalar_of_integer(sum->count);
    if (aggregate == AGGREGATE_STDDEV)
        return cell_round(cell, exact_sum_deviation(sum));
    if (!cell->node->is_decimal || sum->count == 0)
        return aggregate == AGGREGATE_AVG ? exact_sum_mean(sum) : exact_sum_total(sum);
    /* Each term differs a little from its decimal, by more the greater it is. */
    const double near = word_as_number(exact_sum_total(sum).word);
    const double total = decimal_round(near, fmax(fabs(near), exact_sum_of_magnitudes(sum)));
    return aggregate == AGGREGATE_AVG
               ? cell_round(cell, scalar_of_number(total / (double)sum->count))
               : scalar_of_number(total);
}

static Scalar weighted_by_time(const Accumulator *accumulator)
{
    if (accumulator->found.is_null || accumulator->input->node->is_discrete)
        return SCALAR_NULL;
    if (accumulator->aggregate == AGGREGATE_INTEGRAL)
        return scalar_of_number(accumulator->total);
    return accumulator->covered == 0
               ? accumulator->found
               : scalar_of_number(accumulator->total / seconds_of(accumulator->covered));
}

Scalar accumulator_finish(Accumulator *accumulator, Tick end, Tick frontier)
{
    const Aggregate aggregate = accumulator->aggregate;
    if (aggregate >= AGGREGATE_AT_START)
        end = min64(moment_add(tick_without_epsilon(end), 1), frontier);
    accumulator_advance(accumulator, end);
    if (aggregate <= AGGREGATE_STDDEV)
        return aggregate_of_sum(aggregate, accumulator->input, &accumulator->sum);
    count_state(accumulator, end);

    switch (aggregate) {
    case AGGREGATE_DURATION:
        return (Scalar){accumulator->covered, accumulator->covered == UNBOUNDED};
    case AGGREGATE_TIME_AVG:
    case AGGREGATE_INTEGRAL:
        return cell_round(accumulator->input, weighted_by_time(accumulator));
    case AGGREGATE_INCREASE:
        return accumulator->sum.count == 0
                   ? accumulator->found
                   : aggregate_of_sum(aggregate, accumulator->input, &accumulator->sum);
    default:
        return accumulator->found;
    }
}
