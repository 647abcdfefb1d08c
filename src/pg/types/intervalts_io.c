/* intervalts as text and in binary. */
#include "pg/types/datums.h"

#include "libpq/pqformat.h"

#include "core/time/span_text.h"

#define LITERAL_HINT "Write an instant as T or T1 .. T2, and a period as [start, end)."

static bool reads_as_timestamp(const char *text)
{
    char buffer[MAXDATELEN + MAXDATEFIELDS];
    char *fields[MAXDATEFIELDS];
    int types[MAXDATEFIELDS];
    int count;
    int kind;
    int offset;
    struct pg_tm time;
    fsec_t fraction;
    return ParseDateTime(text, buffer, sizeof(buffer), fields, types, MAXDATEFIELDS, &count) == 0 &&
           DECODE_DATE_TIME(fields, types, count, &kind, &time, &fraction, &offset) == 0;
}

/* Where timestamps hold commas themselves, takes the comma that leaves one on each side. */
static const char *split_literal(const char *literal, SpanText *parts)
{
    int commas = span_text_count_commas(literal);
    for (int comma = 0; commas > 1 && commas <= SPAN_TEXT_MAX_COMMAS && comma < commas; comma++)
        if (!span_text_split(literal, comma, parts) && parts->is_period &&
            reads_as_timestamp(parts->start.latest) && reads_as_timestamp(parts->end.earliest))
            return NULL;
    return span_text_split(literal, commas / 2, parts);
}

static bool parse_bound(const BoundText *bound, Moment *earliest, Moment *latest, fmNodePtr context)
{
    Datum value;
    if (!DirectInputFunctionCallSafe(timestamptz_in, bound->earliest, InvalidOid, -1, context,
                                     &value))
        return false;
    *earliest = DatumGetTimestampTz(value);
    if (bound->latest != bound->earliest &&
        !DirectInputFunctionCallSafe(timestamptz_in, bound->latest, InvalidOid, -1, context,
                                     &value))
        return false;
    *latest = DatumGetTimestampTz(value);
    return true;
}

SQL_FUNCTION(intervalts_in)
{
    const char *literal = PG_GETARG_CSTRING(0);
    SpanText parts;
    Span span;
    const char *problem = split_literal(literal, &parts);

    if (!problem) {
        if (!parse_bound(&parts.start, &span.start_lo, &span.start_hi, fcinfo->context) ||
            (parts.is_period &&
             !parse_bound(&parts.end, &span.end_lo, &span.end_hi, fcinfo->context)))
            return (Datum)0;
        SpanFlaw flaw = parts.is_period ? span_make_period(span, &span)
                                        : span_make_instant(span.start_lo, span.start_hi, &span);
        if (flaw == SPAN_VALID)
            PG_RETURN_SPAN(span);
        problem = span_flaw_text(flaw);
    }
    fault_report(&(Fault){FAULT_LITERAL,
                          psprintf("invalid input syntax for type intervalts: \"%s\"", literal),
                          problem, LITERAL_HINT},
                 fcinfo->context);
    return (Datum)0;
}

static char *print_bound(Moment earliest, Moment latest)
{
    return earliest == latest ? moment_print(earliest)
                              : psprintf("%s .. %s", moment_print(earliest), moment_print(latest));
}

char *span_print(const Span *span)
{
    char *start = print_bound(span->start_lo, span->start_hi);
    return span_is_instant(span)
               ? start
               : psprintf("[%s, %s)", start, print_bound(span->end_lo, span->end_hi));
}

SQL_EXPRESSION(intervalts_out, CString, span_print(PG_GETARG_SPAN(0)))

SQL_FUNCTION(intervalts_recv)
{
    StringInfo message = (StringInfo)PG_GETARG_POINTER(0);
    Span span;
    span.start_lo = pq_getmsgint64(message);
    span.start_hi = pq_getmsgint64(message);
    span.end_lo = pq_getmsgint64(message);
    span.end_hi = pq_getmsgint64(message);

    SpanFlaw flaw = span_check(&span);
    if (flaw != SPAN_VALID)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("invalid binary intervalts: %lld, %lld, %lld, %lld",
                       (long long)span.start_lo, (long long)span.start_hi, (long long)span.end_lo,
                       (long long)span.end_hi),
                errdetail("%s", span_flaw_text(flaw)),
                errhint("Send four timestamptz: the earliest and latest start, then the earliest "
                        "and latest end."));
    PG_RETURN_SPAN(span);
}

SQL_FUNCTION(intervalts_send)
{
    const Span *span = PG_GETARG_SPAN(0);
    StringInfoData message;
    pq_begintypsend(&message);
    pq_sendint64(&message, span->start_lo);
    pq_sendint64(&message, span->start_hi);
    pq_sendint64(&message, span->end_lo);
    pq_sendint64(&message, span->end_hi);
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}
