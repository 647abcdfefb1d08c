#include "pg/types/calendar.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/base/vector.h"

#define USECS_PER_MEAN_MONTH (30.436875 * USECS_PER_DAY)

static double mean_length(const Interval *length)
{
    return length->month * USECS_PER_MEAN_MONTH + (double)length->day * USECS_PER_DAY +
           (double)length->time;
}

Calendar *calendar_new(const Interval *length, Timestamp origin)
{
    Calendar *calendar = NEW(Calendar);
    if (length->month < 0 || length->day < 0 || length->time < 0 || mean_length(length) == 0 ||
        mean_length(length) > (double)DURATION_MAX)
        RAISE(FAULT_INVALID,
              psprintf("the length of period() must be positive, and at most 1000 years: '%s'",
                       datum_print(INTERVALOID, PointerGetDatum(length))),
              .hint = "Write it like '15 min', '1 day' or '1 month'.");
    if (TIMESTAMP_NOT_FINITE(origin))
        RAISE(FAULT_INVALID, "the origin of period() must be finite",
              .hint = "Give a local time at which a period starts.");
    *calendar = (Calendar){*length, origin};
    return calendar;
}

static Timestamp local_boundary(const Calendar *calendar, int64 number)
{
    const Interval *length = &calendar->length;
    Interval months = {.month = (int32)(length->month * number)};
    Timestamp start = months.month == 0
                          ? calendar->origin
                          : DatumGetTimestamp(DirectFunctionCall2(
                                timestamp_pl_interval, TimestampGetDatum(calendar->origin),
                                PointerGetDatum(&months)));
    return moment_floor(start + (Wide)number * ((Wide)length->day * USECS_PER_DAY + length->time));
}

/* Of the last boundary at or before a local time. */
static int64 number_at(const Calendar *calendar, Timestamp local)
{
    int64 number = (int64)floor((double)moment_difference(local, calendar->origin) /
                                mean_length(&calendar->length));
    while (local_boundary(calendar, number) > local)
        number--;
    while (local_boundary(calendar, number + 1) <= local)
        number++;
    return number;
}

/* Where the clocks change, boundaries are out of order. So those on both sides of the change are
 * tried. */
Moment calendar_find_period(const void *calendar, Moment at, Moment *next)
{
    const int64 epoch = (int64)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY;
    pg_time_t day_before = at / USECS_PER_SEC + epoch - SECS_PER_DAY;
    pg_time_t change = 0;
    long offsets[2];
    int is_summer;
    bool changes = pg_next_dst_boundary(&day_before, &offsets[0], &is_summer, &change, &offsets[1],
                                        &is_summer, session_timezone) > 0 &&
                   change < day_before + (pg_time_t)2 * SECS_PER_DAY;
    Moment start = MOMENT_PAST;
    *next = MOMENT_FUTURE;
    for (int i = 0; i < (changes ? 4 : 1); i++) {
        Moment around = i < 2 ? at : (change - epoch) * USECS_PER_SEC;
        int64 middle = number_at(
            calendar, moment_ceiling((Wide)around + (Wide)offsets[i % 2] * USECS_PER_SEC));
        for (int64 number = middle - 1; number <= middle + 2; number++) {
            int overflow;
            Moment boundary =
                timestamp2timestamptz_opt_overflow(local_boundary(calendar, number), &overflow);
            start = boundary <= at ? max64(start, boundary) : start;
            *next = boundary > at ? min64(*next, boundary) : *next;
        }
    }
    return start;
}
