#include "core/time/clock.h"

#include <float.h>
#include <math.h>

typedef enum Rounding { DOWN = -1, UP = 1 } Rounding;

/*
 * length * (1 + excess), for a length that is not negative. Only the small part goes through
 * floating point, and it is pushed outwards by more than its rounding errors.
 */
static Wide stretch(Wide length, double excess, Rounding rounding)
{
    const double farthest = 0x1p66; /* past the whole range of timestamps */
    double change = (double)length * excess;
    change += rounding * fabs(change) * 8 * DBL_EPSILON;
    change = fmin(rounding == UP ? ceil(change) : floor(change), farthest);
    Wide result = length + (Wide)change;
    return result > 0 ? result : 0;
}

/* The most, or the least, that `length` on a clock with drift `from` is on one with drift `to`. */
static Wide convert(Wide length, double from, double to, Rounding rounding)
{
    if (length < 0)
        return -convert(-length, from, to, rounding == UP ? DOWN : UP);
    if (rounding == UP)
        return stretch(length, (from + to) / (1 - from), UP);
    return stretch(length, -(from + to) / (1 + from), DOWN);
}

Span clock_drifted(Moment reading, Moment synced_at, double drift)
{
    Wide elapsed = moment_difference(reading, synced_at);
    Moment earliest = moment_floor(synced_at + convert(elapsed, drift, 0, DOWN));
    Moment latest = moment_ceiling(synced_at + convert(elapsed, drift, 0, UP));
    return (Span){earliest, latest, earliest, latest};
}

/* The earliest (DOWN) or latest (UP) that a bound can be on the receiver's clock. */
static Moment transfer(Moment bound, const Hop *hop, Rounding rounding)
{
    if (!moment_is_finite(bound))
        return bound;
    Wide age = moment_difference(hop->sent, bound) + (rounding == DOWN ? hop->round_trip : 0);
    Wide time = hop->received + convert(-age, hop->sender_drift, hop->receiver_drift, rounding);
    return rounding == DOWN ? moment_floor(time) : moment_ceiling(time);
}

Span clock_transfer(const Span *stamp, const Hop *hop)
{
    return span_from_hull(
        (Span){transfer(stamp->start_lo, hop, DOWN), transfer(stamp->start_hi, hop, UP),
               transfer(stamp->end_lo, hop, DOWN), transfer(stamp->end_hi, hop, UP)});
}

Verdict clock_within(const Span *a, const Span *b, Duration limit, double drift)
{
    Wide surely_near = stretch(limit, -drift, DOWN);
    Wide possibly_near = stretch(limit, drift, UP);

    if (moment_difference(a->start_hi, b->end_lo) <= surely_near &&
        moment_difference(b->start_hi, a->end_lo) <= surely_near)
        return VERDICT_YES;
    if (moment_difference(a->start_lo, b->end_hi) > possibly_near ||
        moment_difference(b->start_lo, a->end_hi) > possibly_near)
        return VERDICT_NO;
    return VERDICT_MAYBE;
}
