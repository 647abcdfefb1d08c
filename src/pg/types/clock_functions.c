/* predrel.drifted, transfer and within. */
#include "pg/types/datums.h"

#include "utils/float.h"
#include "utils/lsyscache.h"

#include "core/time/clock.h"

static double drift_argument(FunctionCallInfo fcinfo, int n, const char *name)
{
    double drift = PG_GETARG_FLOAT8(n);
    if (!(drift >= 0 && drift < 1))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be at least 0 and below 1: %s", name, float8out_internal(drift)),
                errhint("A drift is a fraction: 1e-6 is one microsecond a second."));
    return drift;
}

static Moment clock_argument(FunctionCallInfo fcinfo, int n, const char *name)
{
    Moment moment = PG_GETARG_TIMESTAMPTZ(n);
    if (!moment_is_finite(moment))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be finite: %s", name, moment_print(moment)),
                errhint("It is what a clock read."));
    return moment;
}

static Duration duration_argument(FunctionCallInfo fcinfo, int n, const char *name)
{
    return duration_not_negative(duration_from_interval(PG_GETARG_INTERVAL_P(n), name), name);
}

SQL_FUNCTION(intervalts_drifted)
{
    PG_RETURN_SPAN(clock_drifted(clock_argument(fcinfo, 0, "reading"),
                                 clock_argument(fcinfo, 1, "synced_at"),
                                 drift_argument(fcinfo, 2, "drift")));
}

SQL_FUNCTION(intervalts_transfer)
{
    const Span *stamp = PG_GETARG_SPAN(0);
    Hop hop = {clock_argument(fcinfo, 1, "sent"), clock_argument(fcinfo, 2, "received"),
               duration_argument(fcinfo, 3, "rtt"), drift_argument(fcinfo, 4, "sender_drift"),
               drift_argument(fcinfo, 5, "receiver_drift")};
    if (hop.sent < stamp->start_lo)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("sent at %s, before the stamp %s", moment_print(hop.sent), span_print(stamp)),
            errhint("The stamp and the send time are both on the sender's clock."));
    PG_RETURN_SPAN(clock_transfer(stamp, &hop));
}

SQL_FUNCTION(intervalts_within)
{
    Verdict verdict =
        clock_within(PG_GETARG_SPAN(0), PG_GETARG_SPAN(1), duration_argument(fcinfo, 2, "duration"),
                     drift_argument(fcinfo, 3, "drift"));
    return verdict_datum(get_func_rettype(fcinfo->flinfo->fn_oid), verdict);
}
