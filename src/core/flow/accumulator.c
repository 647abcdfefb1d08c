#include "core/flow/accumulator.h"

Accumulator accumulator_start(Aggregate aggregate, const TrackReader *reader, Tick start)
{
    return (Accumulator){aggregate, *reader, start, SCALAR_NULL};
}

static inline void offer_extreme(Accumulator *accumulator, double number, bool is_least)
{
    double found = word_as_number(accumulator->found.word);
    if (accumulator->found.is_null || (is_least ? number < found : number > found))
        accumulator->found = scalar_of_number(number);
}

static inline void count_sample(Accumulator *accumulator, double number)
{
    const Aggregate aggregate = accumulator->aggregate;
    if (aggregate == AGGREGATE_COUNT)
        accumulator->sum.count++;
    else if (aggregate == AGGREGATE_MIN || aggregate == AGGREGATE_MAX)
        offer_extreme(accumulator, number, aggregate == AGGREGATE_MIN);
    else
        exact_sum_add(&accumulator->sum, number, 1, aggregate == AGGREGATE_STDDEV);
}

static inline void cover(Accumulator *accumulator, Duration length)
{
    accumulator->covered += min64(length, UNBOUNDED - accumulator->covered);
}

/* Only at a change, so that rounding does not depend on how the rows were batched. */
static inline void count_state(Accumulator *accumulator, Tick until)
{
    const Scalar value = accumulator->reader.value;
    const double number = word_as_number(value.word);
    const Duration length = ticks_apart(accumulator->since, until);
    const Aggregate aggregate = accumulator->aggregate;
    if (until <= accumulator->since)
        return;
    if (aggregate == AGGREGATE_AT_END ||
        (aggregate == AGGREGATE_AT_START && !accumulator->has_state))
        accumulator->found = value;
    accumulator->since = until;
    accumulator->has_state = true;
    if (value.is_null)
        return;

    if (aggregate == AGGREGATE_TIME_AVG || aggregate == AGGREGATE_INTEGRAL) {
        if (length > 0)
            accumulator->total += number * seconds_of(length);
        cover(accumulator, length);
        accumulator->found = value;
    } else if (aggregate == AGGREGATE_TIME_MIN || aggregate == AGGREGATE_TIME_MAX)
        offer_extreme(accumulator, number, aggregate == AGGREGATE_TIME_MIN);
    else if (aggregate == AGGREGATE_DURATION)
        cover(accumulator, value.word > 0 ? length : 0);
    else if (aggregate == AGGREGATE_INCREASE) {
        double before = word_as_number(accumulator->found.word);
        if (!accumulator->found.is_null && number != before)
            accumulator->total += number > before ? number - before : number;
        accumulator->found = value;
    }
}

void accumulator_advance(Accumulator *accumulator, Tick limit)
{
    TrackReader *reader = &accumulator->reader;
    for (Tick at; (at = reader_peek(reader)) < limit;) {
        if (accumulator->aggregate > AGGREGATE_STDDEV) {
            count_state(accumulator, at);
            reader_take(reader);
        } else if (reader_take(reader)->is_sample)
            count_sample(accumulator, word_as_number(reader->value.word));
    }
}

Scalar aggregate_of_sum(Aggregate aggregate, ExactSum *sum)
{
    return aggregate == AGGREGATE_COUNT ? scalar_of_integer(sum->count)
           : aggregate == AGGREGATE_SUM ? exact_sum_total(sum)
           : aggregate == AGGREGATE_AVG ? exact_sum_mean(sum)
                                        : exact_sum_deviation(sum);
}

Scalar accumulator_finish(Accumulator *accumulator, Tick end, Tick frontier)
{
    const Aggregate aggregate = accumulator->aggregate;
    if (aggregate >= AGGREGATE_AT_START)
        end = min64(moment_add(tick_without_epsilon(end), 1), frontier);
    accumulator_advance(accumulator, end);
    if (aggregate > AGGREGATE_STDDEV)
        count_state(accumulator, end);

    switch (aggregate) {
    case AGGREGATE_COUNT:
    case AGGREGATE_SUM:
    case AGGREGATE_AVG:
    case AGGREGATE_STDDEV:
        return aggregate_of_sum(aggregate, &accumulator->sum);
    case AGGREGATE_DURATION:
        return (Scalar){accumulator->covered, accumulator->covered == UNBOUNDED};
    case AGGREGATE_TIME_AVG:
        return accumulator->covered == 0
                   ? accumulator->found
                   : scalar_of_number(accumulator->total / seconds_of(accumulator->covered));
    case AGGREGATE_INTEGRAL:
    case AGGREGATE_INCREASE:
        return accumulator->found.is_null ? SCALAR_NULL : scalar_of_number(accumulator->total);
    default:
        return accumulator->found;
    }
}
