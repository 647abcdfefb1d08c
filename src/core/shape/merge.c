/* The second half of shaping: merging, sampling, duration limits and clock error, in that order. */
#include "core/shape/shaper.h"

bool shaping_limits_keep(const Shaping *shaping, TimeInterval *interval)
{
    Span value = interval_value(interval);
    Wide least = interval->flags & INTERVAL_MAY_BE_INSTANT ? 0 : span_least_duration(&value);
    Wide greatest = interval->flags & INTERVAL_MAY_BE_INSTANT
                        ? moment_difference(value.end_hi, value.start_lo)
                        : span_greatest_duration(&value);
    bool has_maximum = shaping->max_duration != UNBOUNDED;
    if (greatest < shaping->min_duration || (has_maximum && least > shaping->max_duration))
        return false;
    if (least < shaping->min_duration || (has_maximum && greatest > shaping->max_duration))
        interval->flags |= INTERVAL_DOUBTFUL;
    return true;
}

static void put_out(Shaper *shaper, const Piece *piece)
{
    const Shaping *shaping = shaper->shaping;
    TimeInterval interval = piece->interval;
    if (shaping->sampled)
        span_make_period((Span){piece->sampled_start, interval.span.start_hi, piece->sampled_end,
                                interval.span.end_hi},
                         &interval.span);

    if (shaper->pieces) {
        PUSH(*shaper->pieces) = (Piece){interval, .count = piece->count};
        return;
    }
    if (!shaping_limits_keep(shaping, &interval))
        return;
    if (shaping->clock_error > 0)
        interval.span = span_widen(&interval.span, shaping->clock_error);
    PUSH(*shaper->output) = interval;
}

/* The first piece of a chain carries the latest end of them all. */
bool shaper_chain_can_reach(const Shaper *shaper, Moment start)
{
    return shaper->chain.count > 0 &&
           moment_difference(start, shaper->chain.items[0].interval.span.end_hi) <=
               shaper->shaping->merge_gap;
}

static void absorb(const Shaper *shaper, Piece *merged, const Piece *piece)
{
    int order = span_compare(&piece->first, &merged->first);
    if (order < 0 ||
        (order == 0 && id_compare(&shaper->ids, piece->interval.id, merged->interval.id) < 0)) {
        merged->first = piece->first;
        merged->interval.id = piece->interval.id;
        merged->interval.payload = piece->interval.payload;
    }
    order = compare64(piece->interval.span.end_lo, merged->interval.span.end_lo);
    if (order > 0)
        merged->interval.flags &= ~INTERVAL_ENDS_IN_INSTANT;
    span_extend(&merged->interval.span, &piece->interval.span);
    merged->interval.flags |= piece->interval.flags & ~(order < 0 ? INTERVAL_ENDS_IN_INSTANT : 0);
    merged->sampled_end = piece->sampled_end;
    merged->has_period |= piece->has_period;
    merged->count += piece->interval.span.start_lo >= merged->counted_until;
}

/* With uncertain starts, either can be the earlier one. */
static bool certainly_merge(const Span *a, const Span *b, Duration gap)
{
    return moment_difference(b->start_hi, a->end_lo) <= gap &&
           moment_difference(a->start_hi, b->end_lo) <= gap;
}

void shaper_add_piece(Shaper *shaper, const Piece *piece)
{
    Duration gap = shaper->shaping->merge_gap;
    if (gap == NO_MERGING) {
        put_out(shaper, piece);
        return;
    }
    if (piece->interval.span.start_lo <= moment_add(shaper->doubted_until, gap))
        shaper->doubted_until = max64(shaper->doubted_until, piece->interval.span.end_hi);
    if (!shaper_chain_can_reach(shaper, piece->interval.span.start_lo)) {
        shaper_end_chain(shaper, false);
        PUSH(shaper->chain) = *piece;
        return;
    }

    if (certainly_merge(&LAST(shaper->chain).interval.span, &piece->interval.span, gap))
        absorb(shaper, &LAST(shaper->chain), piece);
    else {
        PUSH(shaper->chain) = *piece;
        LAST(shaper->chain).interval.flags |= INTERVAL_DOUBTFUL;
    }
    Span *first = &shaper->chain.items[0].interval.span;
    first->end_hi = max64(first->end_hi, piece->interval.span.end_hi);
}

/* What a piece of a chain becomes if it takes in all the later ones that it can. */
typedef struct Growth {
    Moment end;
    int64_t members;
    int next; /* the first piece that is out of its reach */
} Growth;

static void measure_growth(const Shaper *shaper, bool may_grow, Growth *growths)
{
    const Piece *pieces = shaper->chain.items;
    for (int i = shaper->chain.count - 1; i >= 0; i--) {
        Growth growth = {may_grow ? MOMENT_FUTURE : pieces[i].interval.span.end_hi, pieces[i].count,
                         i + 1};
        while (growth.next < shaper->chain.count &&
               moment_difference(pieces[growth.next].interval.span.start_lo, growth.end) <=
                   shaper->shaping->merge_gap) {
            const Growth *later = &growths[growth.next];
            growth = (Growth){max64(growth.end, later->end), growth.members + later->members,
                              later->next};
        }
        growths[i] = growth;
    }
}

void shaper_end_chain(Shaper *shaper, bool may_grow)
{
    if (shaper->chain.count == 0)
        return;
    shaper->turns++;
    Growth only;
    Growth *growths = shaper->chain.count == 1 ? &only : NEW_ARRAY(Growth, shaper->chain.count);
    measure_growth(shaper, may_grow, growths);

    FOR_EACH (piece, shaper->chain) {
        const Growth *growth = &growths[piece - shaper->chain.items];
        TimeInterval *interval = &piece->interval;
        Span *span = &interval->span;
        bool can_coincide = !piece->has_period && span->end_lo <= span->start_hi;
        bool stays_one_instant =
            (growth->members == 1 || span_is_exact(span)) && span->end_hi == growth->end;

        span->end_hi = growth->end;
        if (may_grow)
            interval->flags |= INTERVAL_OPEN;
        if (can_coincide && !stays_one_instant) {
            span->end_lo = span->start_lo;
            interval->flags |= INTERVAL_MAY_BE_INSTANT | (may_grow ? INTERVAL_DOUBTFUL : 0);
        } else
            *span = span_from_hull(*span);
        if (piece->count < shaper->shaping->min_count)
            interval->flags |= INTERVAL_DOUBTFUL;
        if (may_grow || growth->members >= shaper->shaping->min_count)
            put_out(shaper, piece);
    }
    if (growths != &only)
        host_free(growths);
    shaper->chain.count = 0;
}
