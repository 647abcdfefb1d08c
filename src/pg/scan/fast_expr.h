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

enum { ACCEPTS_LESS = 1, ACCEPTS_EQUAL = 2, ACCEPTS_GREATER = 4 };

typedef struct Probe {
    ProbeKind kind;
    int column; /* from 0 */
    Oid type;   /* of the column */
    int accepts;
    int64 integer;
    double real; /* never NaN */
    ExprState *state;
} Probe;

/* Its variables are the columns of the context's scan tuple. `expression` may be NULL. */
Probe probe_compile(Node *expression);
Datum probe_run_slowly(const Probe *probe, ExprContext *context, bool *is_null);

/* NaN is the greatest number. */
static inline bool probe_accepts_real(const Probe *probe, double value)
{
    return probe->accepts >> (!(value < probe->real) + !(value <= probe->real)) & 1;
}

/* `slot` is the context's scan tuple, with the probe's column extracted. */
static inline Datum probe_run(const Probe *probe, const TupleTableSlot *slot, ExprContext *context,
                              bool *is_null)
{
    if (probe->kind > PROBE_FLOAT8)
        return probe_run_slowly(probe, context, is_null);
    Datum value = slot->tts_values[probe->column];
    *is_null = slot->tts_isnull[probe->column];
    return probe->kind == PROBE_COLUMN
               ? value
               : BoolGetDatum(probe_accepts_real(probe, DatumGetFloat8(value)));
}
