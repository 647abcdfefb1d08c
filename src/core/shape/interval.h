/* Rows go into a shaper; intervals come out, and go into the detector. */
#pragma once

#include "core/pattern/pattern.h"

/* The core only carries and compares ids. NO_ID sorts first. */
typedef int64_t Id;
#define NO_ID INT64_MIN

/* Without a function, ids compare as integers. */
typedef struct IdOrder {
    int (*compare)(Id a, Id b, void *context);
    void *context;
} IdOrder;

static inline int id_compare(const IdOrder *order, Id a, Id b)
{
    if (!order->compare || a == b || a == NO_ID || b == NO_ID)
        return compare64(a, b);
    return order->compare(a, b, order->context);
}

/* The values of all flags are part of a monitor's stored state. */
enum {
    ROW_HOLDS = 1,
    ROW_RELEASES = 2,
    ROW_FINISHES = 4,   /* gives an earlier, ongoing row its end */
    ROW_MAY_FINISH = 8, /* the same, or else it is an ordinary row */
    /* For thinned readings. */
    ROW_UNBROKEN = 16, /* there was no silence since the one before */
    ROW_FIRST_OF_PART = 32,
    ROW_LAST_OF_PART = 64,
    /* For a maintained monitor. */
    ROW_CORRECTS = 128, /* no row: the source is not as it was, from this start to this end */
    ROW_DELETED = 256,  /* the same, and the span is that of the row that is gone */
    ROW_DIFFERS = 512,  /* the same, from this start on, or from where the history begins */
    ROW_UNKNOWN = 1024, /* a reading of NaN. It also has ROW_RELEASES */
};

/* What a reading says. */
#define ROW_MEANING (ROW_HOLDS | ROW_RELEASES | ROW_UNKNOWN)

/* A reading uses only the start of its span. */
typedef struct Row {
    Span span;
    Id id;
    uint32_t serial; /* names the row within its stream, for a monitor */
    uint32_t flags;
    int64_t value; /* of a signal: the word of a Scalar */
} Row;

enum {
    INTERVAL_DOUBTFUL = 1,          /* it may not exist: shaping could go either way */
    INTERVAL_OPEN = 2,              /* rows to come will narrow it */
    INTERVAL_MAY_BE_INSTANT = 4,    /* an instant or a period; the span covers both */
    INTERVAL_USED = 8,              /* by a solution that mode `each` returned */
    INTERVAL_RESERVED = 16,         /* by one that it may yet return */
    INTERVAL_UNSEEN = 32,           /* stands for all intervals still to come */
    INTERVAL_PROVISIONAL = 64,      /* its measures can still change */
    INTERVAL_ENDS_IN_INSTANT = 128, /* it contains its end, and so do its measures */
};

typedef struct TimeInterval {
    Span span;
    Id id;
    SlotSet unusable; /* the slots that it can no longer fill */
    uint32_t serial;  /* of its first row */
    uint32_t flags;
    int64_t payload; /* its value; in a lane with measures, where those and the value are */
} TimeInterval;

typedef VECTOR(TimeInterval) Intervals;

/* The value that users see. */
static inline Span interval_value(const TimeInterval *interval)
{
    return interval->flags & INTERVAL_MAY_BE_INSTANT ? span_from_hull(interval->span)
                                                     : interval->span;
}

/* Whether it contains the time at which it ends, as an instant does. */
static inline bool interval_contains_end(const TimeInterval *interval)
{
    return !(interval->flags & INTERVAL_MAY_BE_INSTANT) &&
           ((interval->flags & INTERVAL_ENDS_IN_INSTANT) || span_is_instant(&interval->span));
}

/* A period leaves out its end, so one that is to contain it must end a microsecond later. */
static inline Span interval_as_container(const TimeInterval *interval)
{
    Span span = interval_value(interval);
    if (interval_contains_end(interval) && !span_is_instant(&span)) {
        span.end_lo = moment_next(span.end_lo);
        span.end_hi = moment_next(span.end_hi);
    }
    return span;
}

static inline bool interval_is_unfinished(const TimeInterval *interval)
{
    return (interval->flags & INTERVAL_OPEN) || span_is_ongoing(&interval->span);
}
