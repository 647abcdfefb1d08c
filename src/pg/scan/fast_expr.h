/*
 * One expression, ready to run. It needs no executor if it is a column, or a number column that is
 * compared with a constant or made a float8. A number in a field of a jsonb counts as a column.
 */
#pragma once

#include "pg/common/host.h"

#include <math.h>

typedef enum ProbeKind {
    PROBE_NONE,
    PROBE_COLUMN,
    PROBE_FLOAT8,
    PROBE_NUMBER,
    PROBE_TO_FLOAT8,
    PROBE_IS_NAN,
    PROBE_GENERAL
} ProbeKind;

typedef struct FastExpr {
    ProbeKind kind;
    int column; /* from 0 */
    Oid type;   /* of the column */
    int accepts;
    int64 integer;
    double real;   /* never NaN */
    Datum numeric; /* the same constant, for a column of that type */
    ExprState *state;
    const struct FieldProbe *on_field; /* This spares `state` for most values of a jsonb column. */
} FastExpr;

/* Its variables are the columns of the context's scan tuple. `expression` may be NULL. */
FastExpr fast_expr_compile(Node *expression);
Datum fast_expr_apply_slowly(const FastExpr *probe, Datum value);
Datum fast_expr_run_slowly(const FastExpr *probe, ExprContext *context, bool *is_null);

/* The type is float8, real or numeric. */
bool number_is_nan(Oid type, Datum value);

/* NaN is the greatest number. */
static inline bool fast_expr_accepts_real(const FastExpr *probe, double value)
{
    return probe->accepts >> (!(value < probe->real) + !(value <= probe->real)) & 1;
}

/* For a probe that tests for NaN. It runs on every reading, so a float8 is tested in line. */
static inline bool fast_expr_finds_nan(const FastExpr *probe, const TupleTableSlot *slot,
                                       ExprContext *context)
{
    bool is_null;
    if (probe->kind == PROBE_IS_NAN && probe->type == FLOAT8OID)
        return isnan(DatumGetFloat8(slot->tts_values[probe->column])) &&
               !slot->tts_isnull[probe->column];
    return probe->kind != PROBE_NONE &&
           DatumGetBool(fast_expr_run_slowly(probe, context, &is_null)) && !is_null;
}

/* Unless it is PROBE_GENERAL: its result for a value of its column other than NULL. */
static inline Datum fast_expr_apply(const FastExpr *probe, Datum value)
{
    return probe->kind == PROBE_COLUMN ? value
           : probe->kind == PROBE_FLOAT8
               ? BoolGetDatum(fast_expr_accepts_real(probe, DatumGetFloat8(value)))
               : fast_expr_apply_slowly(probe, value);
}

/* `slot` is the context's scan tuple, with the probe's column extracted. */
static inline Datum fast_expr_run(const FastExpr *probe, const TupleTableSlot *slot,
                                  ExprContext *context, bool *is_null)
{
    if (probe->kind > PROBE_FLOAT8)
        return fast_expr_run_slowly(probe, context, is_null);
    *is_null = slot->tts_isnull[probe->column];
    return fast_expr_apply(probe, slot->tts_values[probe->column]);
}
