/* The second half of shaping: merging, sampling, duration limits and clock error, in that order. */
#include "detect/shaper.h"

static void put_out(Shaper *shaper, const Piece *piece)
{
    const Shaping *shaping = shaper->shaping;
    TimeInterval interval = piece->interval;
    if (shaping->sampled)
        span_make_period((Span){piece->sampled_start, interval.span.start_hi, piece->sampled_end,
                                interval.span.end_hi},
                         &interval.span);

    Span value = interval_value(&interval);
    Wide least = interval.flags & INTERVAL_MAY_BE_INSTANT ? 0 : span_least_duration(&value);
    Wide greatest = interval.flags & INTERVAL_MAY_BE_INSTANT
                        ? moment_difference(value.end_hi, value.start_lo)
                        : span_greatest_duration(&value);
    bool has_maximum = shaping->max_duration != UNBOUNDED;
    if (greatest < shaping->min_duration || (has_maximum && least > shaping->max_duration))
        return;
    if (least < shaping->min_duration || (has_maximum && greatest > shaping->max_duration))
        interval.flags |= INTERVAL_DOUBTFUL;

    if (shaping->clock_error > 0)
        interval.span = span_widen(&interval.span, shaping->clock_error);
    PUSH(*shaper->output) = interval;
}

/* The last piece of a chain carries the latest end of them all. */
bool shaper_chain_can_reach(const Shaper *shaper, Moment start)
{
    return shaper->chain.count > 0 &&
           moment_difference(start, LAST(shaper->chain).interval.span.end_hi) <=
               shaper->shaping->merge_gap;
}

static void absorb(const Shaper *shaper, Piece *merged, const Piece *piece)
{
    int order = span_compare(&piece->first, &merged->first);
    if (order < 0 ||
        (order == 0 && id_compare(&shaper->ids, piece->interval.id, merged->interval.id) < 0)) {
        merged->first = piece->first;
        merged->interval.id = piece->interval.id;
    }
    span_extend(&merged->interval.span, &piece->interval.span);
    merged->interval.flags |= piece->interval.flags;
    merged->sampled_end = piece->sampled_end;
    merged->has_period |= piece->has_period;
    merged->count++;
}

void shaper_add_piece(Shaper *shaper, const Piece *piece)
{
    Duration gap = shaper->shaping->merge_gap;
    if (gap == NO_MERGING) {
        put_out(shaper, piece);
        return;
    }
    if (!shaper_chain_can_reach(shaper, piece->interval.span.start_lo)) {
        shaper_end_chain(shaper, false);
        PUSH(shaper->chain) = *piece;
        return;
    }

    /* In a finished log, a row without an end is taken to outlast those that start after it. */
    Span last = LAST(shaper->chain).interval.span;
    if (moment_difference(piece->interval.span.start_hi, last.end_lo) <= gap ||
        (last.end_hi == MOMENT_FUTURE && !shaper->expects_more)) {
        absorb(shaper, &LAST(shaper->chain), piece);
        return;
    }
    PUSH(shaper->chain) = *piece;
    TimeInterval *added = &LAST(shaper->chain).interval;
    added->flags |= INTERVAL_DOUBTFUL;
    added->span.end_hi = max64(added->span.end_hi, last.end_hi);
}

void shaper_end_chain(Shaper *shaper, bool may_grow)
{
    if (shaper->chain.count == 0)
        return;
    Moment latest_end = may_grow ? MOMENT_FUTURE : LAST(shaper->chain).interval.span.end_hi;
    int64_t members_left = 0;
    FOR_EACH (piece, shaper->chain)
        members_left += piece->count;

    FOR_EACH (piece, shaper->chain) {
        TimeInterval *interval = &piece->interval;
        Span *span = &interval->span;
        bool can_coincide = !piece->has_period && span->end_lo <= span->start_hi;
        bool stays_one_instant =
            (members_left == 1 || span_is_exact(span)) && span->end_hi == latest_end;

        span->end_hi = latest_end;
        if (may_grow)
            interval->flags |= INTERVAL_OPEN;
        if (can_coincide && !stays_one_instant) {
            span->end_lo = span->start_lo;
            interval->flags |= INTERVAL_MAY_BE_INSTANT | (may_grow ? INTERVAL_DOUBTFUL : 0);
        } else
            *span = span_from_hull(*span);
        if (piece->count < shaper->shaping->min_count)
            interval->flags |= INTERVAL_DOUBTFUL;
        if (may_grow || members_left >= shaper->shaping->min_count)
            put_out(shaper, piece);
        members_left -= piece->count;
    }
    shaper->chain.count = 0;
}
