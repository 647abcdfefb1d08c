/* Points in time and durations, in whole microseconds, with arithmetic that never wraps. */
#pragma once

#include "core/base/host.h"

typedef int64_t Moment; /* encoded as PostgreSQL's timestamptz */
typedef int64_t Duration;
__extension__ typedef __int128 Wide;

#define MOMENT_PAST INT64_MIN
#define MOMENT_FUTURE INT64_MAX
#define MOMENT_MIN INT64_C(-211813488000000000)
#define MOMENT_MAX INT64_C(9223371331199999999)

/* About 1,000 years: the bounds along any path through a pattern add up without overflow. */
#define DURATION_MAX (INT64_C(365250) * 86400 * 1000000)
#define UNBOUNDED INT64_MAX

/* Where the infinities lie on the Wide line: beyond the reach of any duration. */
#define WIDE_INFINITY ((Wide)1 << 80)

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}
static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}
static inline int compare64(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static inline bool moment_is_finite(Moment t)
{
    return (uint64_t)t - (uint64_t)MOMENT_PAST - 1 < UINT64_MAX - 1;
}

static inline bool moment_is_valid(Moment t)
{
    return !moment_is_finite(t) || (t >= MOMENT_MIN && t <= MOMENT_MAX);
}

static inline Wide moment_widen(Moment t)
{
    return moment_is_finite(t) ? t : t > 0 ? WIDE_INFINITY : -WIDE_INFINITY;
}

/* For comparing: the sum may lie outside the valid range. Infinities stay as they are. */
static inline Moment moment_add(Moment t, Duration d)
{
    Moment sum;
    if (__builtin_expect(!moment_is_finite(t), 0))
        return t;
    if (__builtin_expect(__builtin_add_overflow(t, d, &sum), 0))
        return d > 0 ? MOMENT_FUTURE : MOMENT_PAST;
    return sum;
}

/* The nearest valid moment at or before t. */
static inline Moment moment_floor(Wide t)
{
    if (t >= WIDE_INFINITY / 2)
        return MOMENT_FUTURE;
    return t < MOMENT_MIN ? MOMENT_PAST : t > MOMENT_MAX ? MOMENT_MAX : (Moment)t;
}

/* The nearest valid moment at or after t. */
static inline Moment moment_ceiling(Wide t)
{
    if (t <= -WIDE_INFINITY / 2)
        return MOMENT_PAST;
    return t > MOMENT_MAX ? MOMENT_FUTURE : t < MOMENT_MIN ? MOMENT_MIN : (Moment)t;
}

/* The last multiple of `step` that is not after it. */
static inline Moment moment_round_down(Moment t, Duration step)
{
    return moment_is_finite(t) ? moment_add(t, -((t % step + step) % step)) : t;
}

static inline Moment moment_next(Moment t)
{
    return t < MOMENT_MIN ? MOMENT_MIN : t >= MOMENT_MAX ? MOMENT_FUTURE : t + 1;
}

static inline Moment moment_previous(Moment t)
{
    return t > MOMENT_MAX ? MOMENT_MAX : t <= MOMENT_MIN ? MOMENT_PAST : t - 1;
}

static inline Wide moment_difference(Moment a, Moment b)
{
    return moment_widen(a) - moment_widen(b);
}

/* Returns MOMENT_PAST if the duration is UNBOUNDED. */
static inline Moment moment_earlier_by(Moment time, Duration duration)
{
    return duration == UNBOUNDED ? MOMENT_PAST : moment_floor(moment_widen(time) - duration);
}
