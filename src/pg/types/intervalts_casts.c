/* Casts between intervalts and the built-in types of time. */
#include "pg/types/datums.h"

#include "catalog/pg_type.h"
#include "utils/rangetypes.h"

static Moment to_moment(Datum value, Oid type)
{
    if (type == TIMESTAMPOID)
        value = DirectFunctionCall1(timestamp_timestamptz, value);
    else if (type == DATEOID)
        value = DirectFunctionCall1(date_timestamptz, value);
    return DatumGetTimestampTz(value);
}

static Datum exact_datum(Moment start, Moment end)
{
    Span first = span_exact(start, start);
    Span last = span_exact(end, end);
    return span_datum(span_between(&first, &last));
}

SQL_FUNCTION(intervalts_from_timestamptz)
{
    PG_RETURN_SPAN(span_exact(PG_GETARG_TIMESTAMPTZ(0), PG_GETARG_TIMESTAMPTZ(0)));
}

SQL_FUNCTION(intervalts_from_timestamp)
{
    Moment moment = to_moment(PG_GETARG_DATUM(0), TIMESTAMPOID);
    PG_RETURN_SPAN(span_exact(moment, moment));
}

SQL_FUNCTION(intervalts_from_date)
{
    Datum day = PG_GETARG_DATUM(0);
    return exact_datum(to_moment(day, DATEOID),
                       to_moment(DirectFunctionCall2(date_pli, day, Int32GetDatum(1)), DATEOID));
}

/* For tstzrange, tsrange and daterange. */
SQL_FUNCTION(intervalts_from_range)
{
    RangeType *range = PG_GETARG_RANGE_P(0);
    TypeCacheEntry *cache = range_get_typcache(fcinfo, RangeTypeGetOid(range));
    RangeBound lower;
    RangeBound upper;
    bool empty;
    range_deserialize(cache, range, &lower, &upper, &empty);
    if (empty)
        PG_RETURN_NULL();
    return exact_datum(
        lower.infinite ? MOMENT_PAST : to_moment(lower.val, cache->rngelemtype->type_id),
        upper.infinite ? MOMENT_FUTURE : to_moment(upper.val, cache->rngelemtype->type_id));
}

SQL_FUNCTION(intervalts_to_tstzrange)
{
    const Span *span = PG_GETARG_SPAN(0);
    bool extends = span->start_lo != span->end_hi;
    RangeBound lower = {TimestampTzGetDatum(span->start_lo),
                        extends && span->start_lo == MOMENT_PAST, true, true};
    RangeBound upper = {TimestampTzGetDatum(span->end_hi), extends && span->end_hi == MOMENT_FUTURE,
                        span_is_instant(span), false};
    PG_RETURN_RANGE_P(RANGE_MAKE(range_get_typcache(fcinfo, TSTZRANGEOID), &lower, &upper));
}
