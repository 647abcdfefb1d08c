/* Constructors and accessors of intervalts. */
#include "pg/types/datums.h"

#include "utils/array.h"

Span span_between(const Span *start, const Span *finish)
{
    Span span;
    SpanFlaw flaw = span_make_between(start, finish, &span);
    if (flaw != SPAN_VALID)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("invalid intervalts from %s to %s", span_print(start),
                       finish ? span_print(finish) : "NULL"),
                errdetail("%s", span_flaw_text(flaw)), errhint("Give the start first."));
    return span;
}

SQL_FUNCTION(intervalts_from_timestamps)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    Span start = span_exact(PG_GETARG_TIMESTAMPTZ(0), PG_GETARG_TIMESTAMPTZ(0));
    Span finish = span_exact(PG_GETARG_TIMESTAMPTZ(1), PG_GETARG_TIMESTAMPTZ(1));
    PG_RETURN_SPAN(span_between(&start, PG_ARGISNULL(1) ? NULL : &finish));
}

static const Span *instant_argument(FunctionCallInfo fcinfo, int n)
{
    const Span *span = PG_ARGISNULL(n) ? NULL : PG_GETARG_SPAN(n);
    if (span && !span_is_instant(span))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a bound must be an instant, not the period %s", span_print(span)),
                errhint("Take one of its bounds, with predrel.start_earliest for example."));
    return span;
}

SQL_FUNCTION(intervalts_from_instants)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    PG_RETURN_SPAN(span_between(instant_argument(fcinfo, 0), instant_argument(fcinfo, 1)));
}

SQL_FUNCTION(intervalts_instant)
{
    Moment earliest = PG_GETARG_TIMESTAMPTZ(0);
    Moment latest = PG_GETARG_TIMESTAMPTZ(1);
    Span span;
    SpanFlaw flaw = span_make_instant(earliest, latest, &span);
    if (flaw != SPAN_VALID)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("invalid instant %s .. %s", moment_print(earliest), moment_print(latest)),
                errdetail("%s", span_flaw_text(flaw)), errhint("Give the earliest time first."));
    PG_RETURN_SPAN(span);
}

SQL_EXPRESSION(intervalts_start_earliest, TimestampTz, PG_GETARG_SPAN(0)->start_lo)
SQL_EXPRESSION(intervalts_start_latest, TimestampTz, PG_GETARG_SPAN(0)->start_hi)
SQL_EXPRESSION(intervalts_end_earliest, TimestampTz, PG_GETARG_SPAN(0)->end_lo)
SQL_EXPRESSION(intervalts_end_latest, TimestampTz, PG_GETARG_SPAN(0)->end_hi)
SQL_EXPRESSION(intervalts_is_instant, Bool, span_is_instant(PG_GETARG_SPAN(0)))
SQL_EXPRESSION(intervalts_is_exact, Bool, span_is_exact(PG_GETARG_SPAN(0)))
SQL_EXPRESSION(intervalts_is_ongoing, Bool, span_is_ongoing(PG_GETARG_SPAN(0)))

/* NULL for a period that is certainly infinite, which `interval` cannot hold on every version. */
SQL_FUNCTION(intervalts_duration)
{
    Wide least = span_least_duration(PG_GETARG_SPAN(0));
    if (least > WIDE_INFINITY / 2)
        PG_RETURN_NULL();
    PG_RETURN_INTERVAL_P(interval_from_duration(least));
}

static Datum intersect(FunctionCallInfo fcinfo, const Span *spans, int count)
{
    Span shared;
    if (!span_intersection(spans, count, &shared))
        PG_RETURN_NULL();
    PG_RETURN_SPAN(shared);
}

SQL_FUNCTION(intervalts_intersection)
{
    return intersect(fcinfo, (Span[]){*PG_GETARG_SPAN(0), *PG_GETARG_SPAN(1)}, 2);
}

/* NULL elements, such as the empty slots of an alternative, are passed over. */
SQL_FUNCTION(intervalts_array_intersection)
{
    ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
    return intersect(fcinfo, (const Span *)ARR_DATA_PTR(array),
                     (int)((ARR_SIZE(array) - ARR_DATA_OFFSET(array)) / sizeof(Span)));
}
