/* The value behind intervalts: an instant or a period whose bounds may be uncertain. */
#pragma once

#include "core/time/moment.h"

/*
 * Each true bound lies in lo .. hi. An instant has the same start and end bounds. A period is
 * canonical: start_lo < end_lo and start_hi < end_hi, so every value of one bound is possible.
 * This is also the stored format.
 */
typedef struct Span {
    Moment start_lo;
    Moment start_hi;
    Moment end_lo;
    Moment end_hi;
} Span;

typedef enum Verdict { VERDICT_NO, VERDICT_MAYBE, VERDICT_YES } Verdict;

typedef enum SpanFlaw {
    SPAN_VALID,
    SPAN_OUT_OF_RANGE,
    SPAN_BOUND_REVERSED,
    SPAN_ENDS_BEFORE_START,
} SpanFlaw;

static inline Span span_exact(Moment start, Moment end)
{
    return (Span){start, start, end, end};
}

static inline bool span_is_instant(const Span *s)
{
    return s->start_lo == s->end_lo;
}

static inline bool span_is_exact(const Span *s)
{
    return s->start_lo == s->start_hi && s->end_lo == s->end_hi;
}

/* Its end can be any time from some point on. That goes for some uncertain instants too. */
static inline bool span_end_is_open(const Span *s)
{
    return s->end_hi == MOMENT_FUTURE && s->end_lo != MOMENT_FUTURE;
}

static inline bool span_is_ongoing(const Span *s)
{
    return span_end_is_open(s) && !span_is_instant(s);
}

/* Orders ends as solutions are ordered: by latest value, an instant's epsilon, earliest value. */
static inline int span_compare_ends(const Span *a, const Span *b)
{
    if (a->end_hi != b->end_hi)
        return compare64(a->end_hi, b->end_hi);
    if (span_is_instant(a) != span_is_instant(b))
        return span_is_instant(a) ? 1 : -1;
    return compare64(a->end_lo, b->end_lo);
}

static inline int span_compare_starts(const Span *a, const Span *b)
{
    return a->start_hi != b->start_hi ? compare64(a->start_hi, b->start_hi)
                                      : compare64(a->start_lo, b->start_lo);
}

static inline int span_compare(const Span *a, const Span *b)
{
    int order = span_compare_starts(a, b);
    return order != 0 ? order : span_compare_ends(a, b);
}

/* Stretches `hull` to the first start and last end of the two. It need not stay canonical. */
static inline void span_extend(Span *hull, const Span *part)
{
    hull->start_lo = min64(hull->start_lo, part->start_lo);
    hull->start_hi = min64(hull->start_hi, part->start_hi);
    hull->end_lo = max64(hull->end_lo, part->end_lo);
    hull->end_hi = max64(hull->end_hi, part->end_hi);
}

#define SPAN_EMPTY_HULL ((Span){MOMENT_FUTURE, MOMENT_FUTURE, MOMENT_PAST, MOMENT_PAST})

SpanFlaw span_make_instant(Moment earliest, Moment latest, Span *result);
/* Makes the bounds canonical. Equal exact bounds give an instant. */
SpanFlaw span_make_period(Span bounds, Span *result);
/* From the start of one value to the end of another; without `finish`, ongoing. */
SpanFlaw span_make_between(const Span *start, const Span *finish, Span *result);
/* Checks bounds that claim to be a stored value. */
SpanFlaw span_check(const Span *span);
const char *span_flaw_text(SpanFlaw flaw);

/* The canonical value for a hull made by span_extend. */
Span span_from_hull(Span hull);
Span span_widen(const Span *span, Duration error);
Wide span_least_duration(const Span *span);
Wide span_greatest_duration(const Span *span);
/* The part that all values certainly share; false if there is none. */
bool span_intersection(const Span *spans, int count, Span *result);
