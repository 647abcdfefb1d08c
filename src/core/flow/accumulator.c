#include "core/flow/accumulator.h"

Accumulator accumulator_start(const FlowInput *use, const FlowCell *input,
                              const TrackReader *reader, Tick start)
{
    return (Accumulator){summary_new(use->aggregate, use->fraction, input), *reader,
                         .since = start};
}

void accumulator_restart(Accumulator *accumulator, Tick start)
{
    summary_clear(&accumulator->summary);
    accumulator->since = start;
    accumulator->has_state = false;
}

static inline void pass_time(Accumulator *accumulator, Tick until)
{
    Summary *summary = &accumulator->summary;
    const Aggregate aggregate = summary->aggregate;
    const Tick since = accumulator->since;
    const bool is_at_start = !accumulator->has_state;
    if (until <= since)
        return;
    const TrackSegment segment = reader_segment(&accumulator->reader);
    accumulator->since = until;
    accumulator->has_state = true;
    if (aggregate == AGGREGATE_AT_END || (aggregate == AGGREGATE_AT_START && is_at_start))
        summary->found =
            segment_value_at(&segment, aggregate == AGGREGATE_AT_END ? until - 1 : since);
    else if (segment.value.is_null)
        return;
    else if (aggregate_is_over_time(aggregate)) {
        summary_count_time(summary, &segment, since, until, 1);
        summary->found = summary->covered > 0 || aggregate > AGGREGATE_INTEGRAL
                             ? scalar_of_integer(0)
                             : segment_value_at(&segment, since);
    } else if (aggregate_is_extreme(aggregate) && is_at_start)
        summary_offer(summary, since, segment_value_at(&segment, since).word);
}

/* The value that a slope leads up to is no entry's, if a jump or the end of the stretch comes then.
 */
static void offer_limit(Accumulator *accumulator, Tick at)
{
    const TrackSegment segment = reader_segment(&accumulator->reader);
    if (segment.motion && accumulator->has_state && moment_is_finite(at))
        summary_offer(&accumulator->summary, at, segment_value_at(&segment, at).word);
}

void accumulator_advance(Accumulator *accumulator, Tick limit)
{
    TrackReader *reader = &accumulator->reader;
    Summary *summary = &accumulator->summary;
    const bool has_only_samples = aggregate_has_only_samples(summary->aggregate);
    for (Tick at; (at = reader_peek(reader)) < limit;) {
        if (!has_only_samples)
            pass_time(accumulator, at);
        if (summary->counts_corners && reader_next(reader)->is_jump)
            offer_limit(accumulator, at);
        const TrackEntry *entry = reader_take(reader);
        /* An increase leaves out the rise at its start, which belongs to the stretch before. */
        if (summary->aggregate != AGGREGATE_INCREASE || accumulator->has_state)
            summary_count_entry(summary, entry, 1);
    }
    /* Only whether there are any matters, and states that differ in no more must be equal. */
    summary->known = summary->known > 0;
}

Scalar accumulator_reach(Accumulator *accumulator, Tick limit)
{
    accumulator_advance(accumulator, limit);
    if (!aggregate_has_only_samples(accumulator->summary.aggregate))
        pass_time(accumulator, limit);
    return summary_result(&accumulator->summary);
}

Scalar accumulator_finish(Accumulator *accumulator, Tick end, Tick frontier)
{
    Summary *summary = &accumulator->summary;
    if (summary->aggregate >= AGGREGATE_INCREASE)
        end = min64(moment_add(tick_without_epsilon(end), 1), frontier);
    const Scalar result = accumulator_reach(accumulator, end);
    if (!summary->counts_corners)
        return result;
    const bool has_next = reader_peek(&accumulator->reader) == end;
    const TrackEntry *next = has_next ? reader_next(&accumulator->reader) : NULL;
    if (has_next && !next->is_jump && !next->is_null && accumulator->has_state)
        summary_offer(summary, end, next->word);
    else
        offer_limit(accumulator, end);
    return summary_result(summary);
}

Scalar accumulator_value_at(Accumulator *accumulator, Tick at, Tick frontier)
{
    if (!accumulator->has_state && at < frontier) {
        reader_take_tick(&accumulator->reader, at);
        const TrackSegment segment = reader_segment(&accumulator->reader);
        accumulator->summary.found = segment_value_at(&segment, at);
        accumulator->has_state = true;
    }
    reader_skip_to(&accumulator->reader, frontier);
    return accumulator->summary.found;
}

void accumulator_code(ShapeCodec *shapes, Accumulator *accumulator)
{
    accumulator->since = shape_code_time(shapes, accumulator->since);
    accumulator->has_state = codec_flag(shapes->codec, accumulator->has_state);
    summary_code(shapes, &accumulator->summary);
}
