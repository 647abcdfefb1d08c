/* Turns a timestamp without a zone into a moment, and notices where the clocks have changed. */
#pragma once

#include "pg/scan/stamp_summary.h"

/* Local times that lie far from any change of the session's zone. A zeroed one has none. */
typedef struct SteadyTimes {
    Timestamp from;
    Timestamp until;
    Duration offset;
} SteadyTimes;

Moment local_time_convert_slowly(SteadyTimes *steady, Timestamp local, OddStamp *oddity);

/* Gives the same as PostgreSQL's cast. It sets `oddity` only if there is one. */
static inline Moment local_time_convert(SteadyTimes *steady, Timestamp local, OddStamp *oddity)
{
    return likely(local >= steady->from && local < steady->until)
               ? local - steady->offset
               : local_time_convert_slowly(steady, local, oddity);
}
