#include "core/flow/summary.h"

#define MICROSECONDS 1000000

void summary_clear(Summary *summary)
{
    Regression *regression = &summary->regression;
    exact_sum_clear(&summary->sum);
    summary->covered = summary->known = summary->found_at = 0;
    summary->found = SCALAR_NULL;
    ranked_free(&summary->ranked);
    regression->times.limbs.count = regression->squared_times.limbs.count = 0;
    regression->products.limbs.count = 0;
    if (summary->candidates)
        queue_start(summary->candidates, summary->input, false);
}

void summary_free(Summary *summary)
{
    exact_sum_free(&summary->sum);
    if (summary->aggregate == AGGREGATE_PERCENTILE)
        ranked_free(&summary->ranked);
    if (summary->aggregate != AGGREGATE_SLOPE)
        return;
    host_free(summary->regression.times.limbs.items);
    host_free(summary->regression.squared_times.limbs.items);
    host_free(summary->regression.products.limbs.items);
}

void summary_offer(Summary *summary, Tick at, int64_t word)
{
    EntryQueue *candidates = summary->candidates;
    if (candidates) {
        /* Of equal values each stays, since each takes one with it when it leaves. */
        while (queue_back(candidates) &&
               summary_prefers(summary, word, queue_back(candidates)->word))
            queue_pop_back(candidates);
        queue_push(candidates, &(TrackEntry){at, word}, NULL);
    } else if (summary->found.is_null || summary_prefers(summary, word, summary->found.word)) {
        summary->found = scalar_of_integer(word);
        summary->found_at = summary->aggregate > AGGREGATE_MAX ? at : 0;
    }
}

static void withdraw_candidates(Summary *summary, const TrackEntry *entry)
{
    EntryQueue *candidates = summary->candidates;
    const TrackEntry *oldest = queue_front(candidates);
    if (oldest && oldest->at == entry->at && oldest->word == entry->word)
        queue_pop_front(candidates);
}

static void count_for_slope(Summary *summary, const TrackEntry *entry, int times)
{
    Regression *regression = &summary->regression;
    const double number = word_as_number(entry->word);
    const Term time = term_of_integer(entry->at >> 1);
    exact_sum_add(&summary->sum, number, times, NO_SECOND_SUM);
    big_add(&regression->times, time, times);
    big_add(&regression->squared_times, term_product(time, time), times);
    if (isfinite(number))
        big_add(&regression->products, term_product(time, term_of(number)), times);
}

void summary_count_entry(Summary *summary, const TrackEntry *entry, int times)
{
    const double number = word_as_number(entry->word);
    const FlowNode *input = summary->input->node;
    if (entry->is_null)
        return;
    if (summary->aggregate == AGGREGATE_INCREASE)
        summary->known += times;
    if (!entry->is_sample && !summary->counts_corners)
        return;
    switch (summary->aggregate) {
    case AGGREGATE_COUNT:
        summary->sum.count += times;
        break;
    case AGGREGATE_SUM:
    case AGGREGATE_AVG:
    case AGGREGATE_INCREASE:
        exact_sum_add(&summary->sum, number, times,
                      input->is_decimal ? SUM_OF_MAGNITUDES : NO_SECOND_SUM);
        break;
    case AGGREGATE_STDDEV:
        exact_sum_add(&summary->sum, number, times, SUM_OF_SQUARES);
        break;
    case AGGREGATE_PERCENTILE:
        (times > 0 ? ranked_add : ranked_remove)(&summary->ranked, number);
        break;
    case AGGREGATE_SLOPE:
        count_for_slope(summary, entry, times);
        break;
    default:
        if (aggregate_is_extreme(summary->aggregate) && times > 0)
            summary_offer(summary, entry->at, entry->word);
        else if (aggregate_is_extreme(summary->aggregate))
            withdraw_candidates(summary, entry);
    }
}

/*
 * Adds what the motion has added from the segment's beginning up to `at`. The difference of two
 * such amounts is exact, so the sum does not depend on the steps in which time has passed.
 */
static void count_motion(Summary *summary, const TrackSegment *segment, Tick at, int times)
{
    const double seconds = segment_seconds(segment, at);
    if (summary->aggregate == AGGREGATE_INCREASE)
        exact_sum_add_weighted(&summary->sum, motion_distance(segment->motion, seconds), times);
    else
        exact_sum_add_weighted(&summary->sum, motion_mean_distance(segment->motion, seconds),
                               times * ticks_apart(segment->from, at));
}

void summary_count_time(Summary *summary, const TrackSegment *segment, Tick from, Tick to,
                        int times)
{
    const Aggregate aggregate = summary->aggregate;
    const Duration length = ticks_apart(from, to);
    const double number = word_as_number(segment->value.word);
    if (segment->value.is_null || length == 0 ||
        (aggregate == AGGREGATE_DURATION && segment->value.word <= 0))
        return;
    if (summary->covered != UNBOUNDED)
        summary->covered +=
            times * min64(length, times > 0 ? UNBOUNDED - summary->covered : length);
    if (aggregate == AGGREGATE_TIME_AVG || aggregate == AGGREGATE_INTEGRAL) {
        if (length == UNBOUNDED)
            exact_sum_add_weighted(&summary->sum, number * INFINITY, times);
        else
            exact_sum_add_weighted(&summary->sum, number, times * length);
    }
    if (segment->motion && length != UNBOUNDED) {
        count_motion(summary, segment, to, times);
        count_motion(summary, segment, from, -times);
    }
}

/* Each term of a sum of decimals differs a little from its decimal, by more the greater it is. */
static Scalar divided_sum(const Summary *summary, int64_t divisor)
{
    const ExactSum *sum = &summary->sum;
    if (!summary->input->node->is_decimal)
        return scalar_of_number(exact_sum_divided(sum, divisor));
    const double near = exact_sum_divided(sum, 1);
    const double total = decimal_round(near, fmax(fabs(near), exact_sum_of_magnitudes(sum)));
    return divisor == 1 ? scalar_of_number(total)
                        : cell_round(summary->input, scalar_of_number(total / (double)divisor));
}

static Scalar slope_of(const Summary *summary)
{
    const Regression *regression = &summary->regression;
    const int64_t count = summary->sum.count;
    const Rounded spread =
        big_cross(count, &regression->squared_times, &regression->times, &regression->times);
    if (spread.leading == 0)
        return SCALAR_NULL;
    if (!exact_sum_is_finite(&summary->sum))
        return scalar_of_number(NAN);
    const Rounded covariance =
        big_cross(count, &regression->products, &regression->times, &summary->sum.sum);
    return scalar_of_number(
        rounded_over((Rounded){covariance.leading * MICROSECONDS, covariance.scale - spread.scale},
                     spread.leading));
}

static Scalar weighted_by_time(const Summary *summary)
{
    if ((summary->covered == 0 && summary->found.is_null) || summary->input->node->is_discrete)
        return SCALAR_NULL;
    if (summary->aggregate == AGGREGATE_INTEGRAL)
        return scalar_of_number(exact_sum_divided(&summary->sum, MICROSECONDS));
    return summary->covered == 0
               ? summary->found
               : scalar_of_number(exact_sum_divided(&summary->sum, summary->covered));
}

Scalar summary_result(Summary *summary)
{
    const FlowCell *input = summary->input;
    const int64_t count = summary->sum.count;
    switch (summary->aggregate) {
    case AGGREGATE_COUNT:
        return scalar_of_integer(count);
    case AGGREGATE_SUM:
    case AGGREGATE_AVG:
        return count == 0 ? SCALAR_NULL
                          : divided_sum(summary, summary->aggregate == AGGREGATE_AVG ? count : 1);
    case AGGREGATE_STDDEV:
        return cell_round(input, exact_sum_deviation(&summary->sum));
    case AGGREGATE_PERCENTILE:
        return summary->ranked.count == 0
                   ? SCALAR_NULL
                   : cell_round(input, scalar_of_number(
                                           ranked_percentile(&summary->ranked, summary->fraction)));
    case AGGREGATE_SLOPE:
        return cell_round(input, slope_of(summary));
    case AGGREGATE_TIME_OF_MIN:
    case AGGREGATE_TIME_OF_MAX:
        return (Scalar){tick_moment(summary->found_at), summary->found.is_null};
    case AGGREGATE_TIME_AVG:
    case AGGREGATE_INTEGRAL:
        return cell_round(input, weighted_by_time(summary));
    case AGGREGATE_DURATION:
        return (Scalar){summary->covered, summary->covered == UNBOUNDED};
    case AGGREGATE_INCREASE:
        return summary->known == 0 && summary->covered == 0 && summary->found.is_null
                   ? SCALAR_NULL
                   : divided_sum(summary, 1);
    default:
        return summary->candidates && queue_front(summary->candidates)
                   ? scalar_of_integer(queue_front(summary->candidates)->word)
                   : summary->found;
    }
}

void summary_code(ShapeCodec *shapes, Summary *summary)
{
    Codec *codec = shapes->codec;
    exact_sum_code(codec, &summary->sum);
    summary->covered = codec_signed(codec, summary->covered);
    summary->known = codec_signed(codec, summary->known);
    summary->found = shape_code_scalar(shapes, cell_kind(summary->input), summary->found);
    summary->found_at = codec_signed(codec, summary->found_at);
    if (summary->candidates)
        queue_code(shapes, summary->candidates);
    if (summary->aggregate == AGGREGATE_PERCENTILE)
        ranked_code(codec, &summary->ranked);
    if (summary->aggregate != AGGREGATE_SLOPE)
        return;
    big_code(codec, &summary->regression.times);
    big_code(codec, &summary->regression.squared_times);
    big_code(codec, &summary->regression.products);
}
