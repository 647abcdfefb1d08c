/* intervalts, allen and verdict as Datums. */
#pragma once

#include "pg/common/host.h"

#include "utils/builtins.h"

#include "core/time/allen.h"

#define DatumGetSpan(datum) ((const Span *)DatumGetPointer(datum))
#define PG_GETARG_SPAN(n) DatumGetSpan(PG_GETARG_DATUM(n))
#define PG_RETURN_SPAN(span) return span_datum(span)
#define PG_GETARG_STRING(n) text_to_cstring(PG_GETARG_TEXT_PP(n))
#define PG_GETARG_ALLEN(n) ((Allen)PG_GETARG_UINT16(n))
#define AllenGetDatum(set) UInt16GetDatum((Allen)(set))

/* Declares and begins a function that SQL can call. */
#define SQL_FUNCTION(name)                                                                         \
    PG_FUNCTION_INFO_V1(name);                                                                     \
    Datum name(PG_FUNCTION_ARGS)
/* Defines one that only returns a value. `Type` is as in BoolGetDatum. */
#define SQL_EXPRESSION(name, Type, value)                                                          \
    SQL_FUNCTION(name)                                                                             \
    {                                                                                              \
        return Type##GetDatum(value);                                                              \
    }

static inline Datum span_datum(Span span)
{
    Span *copy = palloc(sizeof(Span));
    *copy = span;
    return PointerGetDatum(copy);
}

char *span_print(const Span *span);
/* From the start of one value to the end of the other. An error names both. */
Span span_between(const Span *start, const Span *finish);
/* `type` is that of predrel.verdict. */
Datum verdict_datum(Oid type, Verdict verdict);
