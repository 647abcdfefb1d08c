#include "core/time/span.h"

#include <string.h>

SpanFlaw span_make_instant(Moment earliest, Moment latest, Span *result)
{
    if (!moment_is_valid(earliest) || !moment_is_valid(latest))
        return SPAN_OUT_OF_RANGE;
    if (earliest > latest)
        return SPAN_BOUND_REVERSED;
    *result = (Span){earliest, latest, earliest, latest};
    return SPAN_VALID;
}

SpanFlaw span_make_period(Span bounds, Span *result)
{
    SpanFlaw flaw = span_make_instant(bounds.start_lo, bounds.start_hi, result);
    if (flaw == SPAN_VALID)
        flaw = span_make_instant(bounds.end_lo, bounds.end_hi, result);
    if (flaw != SPAN_VALID || (span_is_exact(&bounds) && span_is_instant(&bounds)))
        return flaw;
    if (bounds.end_hi <= bounds.start_lo)
        return SPAN_ENDS_BEFORE_START;
    bounds.end_lo = max64(bounds.end_lo, moment_next(bounds.start_lo));
    bounds.start_hi = min64(bounds.start_hi, moment_previous(bounds.end_hi));
    *result = bounds;
    return SPAN_VALID;
}

SpanFlaw span_make_between(const Span *start, const Span *finish, Span *result)
{
    Span bounds = {start->start_lo, start->start_hi, start->start_lo, MOMENT_FUTURE};
    if (finish) {
        bounds.end_lo = finish->end_lo;
        bounds.end_hi = finish->end_hi;
    }
    return span_make_period(bounds, result);
}

SpanFlaw span_check(const Span *span)
{
    Span rebuilt;
    SpanFlaw flaw = span_is_instant(span)
                        ? span_make_instant(span->start_lo, span->start_hi, &rebuilt)
                        : span_make_period(*span, &rebuilt);
    if (flaw == SPAN_VALID && memcmp(span, &rebuilt, sizeof(Span)) != 0)
        return SPAN_ENDS_BEFORE_START;
    return flaw;
}

const char *span_flaw_text(SpanFlaw flaw)
{
    switch (flaw) {
    case SPAN_OUT_OF_RANGE:
        return "A bound lies outside the range of timestamptz.";
    case SPAN_BOUND_REVERSED:
        return "The earliest value of a bound is after its latest.";
    default:
        return "The end is not after the start.";
    }
}

Span span_from_hull(Span hull)
{
    bool instant = hull.start_lo == hull.end_lo && hull.start_hi == hull.end_hi;
    if (!instant)
        span_make_period(hull, &hull);
    return hull;
}

Span span_widen(const Span *span, Duration error)
{
    Span wide = {
        moment_floor(moment_widen(span->start_lo) - error),
        moment_ceiling(moment_widen(span->start_hi) + error),
        moment_floor(moment_widen(span->end_lo) - error),
        moment_ceiling(moment_widen(span->end_hi) + error),
    };
    /* At the ends of the range, two bounds can round to the same infinity. */
    if (!span_is_instant(span) && (wide.start_lo == wide.end_lo || wide.start_hi == wide.end_hi))
        span_make_period(wide, &wide);
    return wide;
}

Wide span_least_duration(const Span *span)
{
    if (span_is_instant(span))
        return 0;
    Wide least = moment_difference(span->end_lo, span->start_hi);
    return least > 1 ? least : 1;
}

Wide span_greatest_duration(const Span *span)
{
    return span_is_instant(span) ? 0 : moment_difference(span->end_hi, span->start_lo);
}

bool span_intersection(const Span *spans, int count, Span *result)
{
    if (count == 0)
        return false;
    Moment start = MOMENT_PAST;
    Moment end = MOMENT_FUTURE;
    for (int i = 0; i < count; i++) {
        start = max64(start, spans[i].start_hi);
        end = min64(end, spans[i].end_lo);
    }
    /* An instant is shared only by instants and by periods that go on past it. */
    for (int i = 0; i < count; i++)
        if (start > spans[i].end_lo || (start == spans[i].end_lo && !span_is_instant(&spans[i])))
            return false;
    *result = span_exact(start, end);
    return true;
}
