#include "pg/scan/local_time.h"

#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

/* No zone is that far from UTC, and none has changed twice within that time. */
#define MARGIN USECS_PER_DAY

Moment local_time_convert_slowly(SteadyTimes *steady, Timestamp local, OddStamp *oddity)
{
    const Moment moment =
        DatumGetTimestampTz(DirectFunctionCall1(timestamp_timestamptz, TimestampGetDatum(local)));
    if (!moment_is_finite(moment))
        return moment;
    const pg_time_t earlier = timestamptz_to_time_t(local - MARGIN);
    long before;
    long after;
    int is_summer;
    pg_time_t boundary;
    const bool changes = pg_next_dst_boundary(&earlier, &before, &is_summer, &boundary, &after,
                                              &is_summer, session_timezone) > 0;
    const Moment change = changes ? time_t_to_timestamptz(boundary) : MOMENT_FUTURE;
    const Timestamp first_odd = changes ? change + Min(before, after) * USECS_PER_SEC : change;
    if (local < first_odd)
        *steady = (SteadyTimes){local, first_odd, local - moment};
    else if (local < change + Max(before, after) * USECS_PER_SEC)
        *oddity = before < after ? STAMP_IS_SKIPPED : STAMP_IS_REPEATED;
    return moment;
}
