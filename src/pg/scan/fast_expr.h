/* One expression, ready to run. A column, or a number column against a constant, needs no executor.
 */
#pragma once

#include "pg/common/host.h"

#include <math.h>

typedef enum ProbeKind {
    PROBE_NONE,
    PROBE_COLUMN,
    PROBE_FLOAT8,
    PROBE_NUMBER,
    PROBE_GENERAL
} ProbeKind;

typedef struct FastExpr {
    ProbeKind kind;
    int column; /* from 0 */
    Oid type;   /* of the column */
    int accepts;
    int64 integer;
    double real; /* never NaN */
    ExprState *state;
} FastExpr;

/* Its variables are the columns of the context's scan tuple. `expression` may be NULL. */
FastExpr fast_expr_compile(Node *expression);
Datum fast_expr_run_slowly(const FastExpr *probe, ExprContext *context, bool *is_null);

/* NaN is the greatest number. */
static inline bool fast_expr_accepts_real(const FastExpr *probe, double value)
{
    return probe->accepts >> (!(value < probe->real) + !(value <= probe->real)) & 1;
}

/* `slot` is the context's scan tuple, with the probe's column extracted. */
static inline Datum fast_expr_run(const FastExpr *probe, const TupleTableSlot *slot,
                                  ExprContext *context, bool *is_null)
{
    if (probe->kind > PROBE_FLOAT8)
        return fast_expr_run_slowly(probe, context, is_null);
    Datum value = slot->tts_values[probe->column];
    *is_null = slot->tts_isnull[probe->column];
    return probe->kind == PROBE_COLUMN
               ? value
               : BoolGetDatum(fast_expr_accepts_real(probe, DatumGetFloat8(value)));
}
