#include "pg/scan/fast_expr.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "pg/catalog/formula.h"
#include "pg/catalog/sql_text.h"
#include "pg/scan/json_field.h"
#include "pg/types/numbers.h"

static bool is_integer(Oid type)
{
    return type == INT2OID || type == INT4OID || type == INT8OID;
}
static bool is_real(Oid type)
{
    return type == FLOAT4OID || type == FLOAT8OID;
}

static int64 as_integer(Datum value, Oid type)
{
    return type == INT4OID   ? DatumGetInt32(value)
           : type == INT8OID ? DatumGetInt64(value)
                             : DatumGetInt16(value);
}

static double as_real(Datum value, Oid type)
{
    return type == FLOAT4OID ? DatumGetFloat4(value) : DatumGetFloat8(value);
}

/* A short numeric takes no memory. Any other gives back what it takes. */
static int compare_numerics(Datum value, Datum other)
{
    Numeric whole = DatumGetNumeric(value);
    const int order =
        DatumGetInt32(DirectFunctionCall2(numeric_cmp, NumericGetDatum(whole), other));
    if ((Pointer)whole != DatumGetPointer(value))
        pfree(whole);
    return order;
}

bool number_is_nan(Oid type, Datum value)
{
    double decimal;
    if (type != NUMERICOID)
        return isnan(as_real(value, type));
    if (decimal_of_short_numeric(value, &decimal))
        return false;
    Numeric whole = DatumGetNumeric(value);
    const bool is_nan = numeric_is_nan(whole);
    if ((Pointer)whole != DatumGetPointer(value))
        pfree(whole);
    return is_nan;
}

static bool compile_comparison(const OpExpr *test, FastExpr *probe)
{
    const Var *column = list_length(test->args) == 2 ? sql_as_column(linitial(test->args)) : NULL;
    const Const *constant = llast(test->args);
    if (!column || !IsA(constant, Const) || constant->constisnull)
        return false;
    *probe = (FastExpr){PROBE_NUMBER, column->varattno - 1, exprType(linitial(test->args)),
                        accepted_orders(test->opno)};
    if (is_integer(probe->type) && is_integer(constant->consttype)) {
        probe->integer = as_integer(constant->constvalue, constant->consttype);
        return probe->accepts != 0;
    }
    const bool is_numeric = probe->type == NUMERICOID && constant->consttype == NUMERICOID;
    if (!is_numeric && !(is_real(probe->type) && is_real(constant->consttype)))
        return false;
    if (number_is_nan(constant->consttype, constant->constvalue)) {
        probe->kind = PROBE_IS_NAN;
        return probe->accepts == ACCEPTS_EQUAL;
    }
    if (is_numeric) {
        probe->numeric = constant->constvalue;
        return probe->accepts != 0 && decimal_of_short_numeric(probe->numeric, &probe->real);
    }
    probe->kind = probe->type == FLOAT8OID ? PROBE_FLOAT8 : PROBE_NUMBER;
    probe->real = as_real(constant->constvalue, constant->consttype);
    return probe->accepts != 0;
}

/* The column that the expression makes a float8, as signal_carried does; or NULL. */
static const Var *carried_column(const Node *expression)
{
    const FuncExpr *cast = (const FuncExpr *)expression;
    const CoerceViaIO *printed = (const CoerceViaIO *)expression;
    if (IsA(expression, CoerceViaIO))
        return printed->resulttype == FLOAT8OID &&
                       getBaseType(exprType((Node *)printed->arg)) == FLOAT4OID
                   ? sql_as_column((Node *)printed->arg)
                   : NULL;
    return IsA(expression, FuncExpr) &&
                   (cast->funcid == F_FLOAT8_NUMERIC || cast->funcid == F_FLOAT8_INT2 ||
                    cast->funcid == F_FLOAT8_INT4 || cast->funcid == F_FLOAT8_INT8)
               ? sql_as_column(linitial(cast->args))
               : NULL;
}

/* Returns PROBE_GENERAL, without a state, if the expression needs the executor. */
static FastExpr compile_planned(Node *planned)
{
    FastExpr probe;
    const Var *column = sql_as_column(planned);
    if (column)
        return (FastExpr){PROBE_COLUMN, column->varattno - 1};
    if ((column = carried_column(planned)))
        return (FastExpr){PROBE_TO_FLOAT8, column->varattno - 1, getBaseType(column->vartype)};
    return IsA(planned, OpExpr) && compile_comparison((OpExpr *)planned, &probe)
               ? probe
               : (FastExpr){PROBE_GENERAL};
}

typedef struct FieldProbe {
    JsonField field;
    FastExpr rest; /* This takes the field's number as its column. */
} FieldProbe;

static const FieldProbe *compile_for_field(Node *planned)
{
    FieldProbe *probe = NEW(FieldProbe);
    probe->rest = compile_planned(json_field_take_out(planned, &probe->field));
    /* A numeric would not outlive the copy of the payload. */
    const bool gives_numeric = probe->rest.kind == PROBE_COLUMN && probe->field.type == NUMERICOID;
    return probe->rest.kind == PROBE_GENERAL || gives_numeric ? NULL : probe;
}

FastExpr fast_expr_compile(Node *expression)
{
    if (!expression)
        return (FastExpr){PROBE_NONE};
    Expr *planned = expression_planner((Expr *)expression);
    FastExpr probe = compile_planned((Node *)planned);
    if (probe.kind == PROBE_GENERAL) {
        probe.state = ExecInitExpr(planned, NULL);
        probe.on_field = compile_for_field((Node *)planned);
    }
    return probe;
}

/* Returns false if the tuple has no number in that field. */
static bool run_on_field(const FieldProbe *probe, TupleTableSlot *slot, Datum *result)
{
    JsonCopy copy;
    bool is_null;
    const Datum payload = slot_getattr(slot, probe->field.column->varattno, &is_null);
    const Datum number = is_null ? 0 : json_field_find(&probe->field, payload, &copy);
    if (!number)
        return false;
    /* JSON has no NaN. */
    *result = probe->rest.kind == PROBE_IS_NAN
                  ? BoolGetDatum(false)
                  : fast_expr_apply(&probe->rest, probe->field.type == FLOAT8OID
                                                      ? Float8GetDatum(decimal_of_numeric(number))
                                                      : number);
    return true;
}

Datum fast_expr_apply_slowly(const FastExpr *probe, Datum value)
{
    double decimal;
    if (probe->kind == PROBE_IS_NAN)
        return BoolGetDatum(number_is_nan(probe->type, value));
    if (probe->kind == PROBE_TO_FLOAT8)
        return Float8GetDatum(probe->type == FLOAT4OID    ? decimal_of_real(DatumGetFloat4(value))
                              : probe->type == NUMERICOID ? decimal_of_numeric(value)
                                                          : (double)as_integer(value, probe->type));
    if (probe->type == NUMERICOID)
        return BoolGetDatum(
            decimal_of_short_numeric(value, &decimal)
                ? fast_expr_accepts_real(probe, decimal)
                : probe->accepts >> (1 + compare64(compare_numerics(value, probe->numeric), 0)) &
                      1);
    if (probe->type == FLOAT4OID)
        return BoolGetDatum(fast_expr_accepts_real(probe, DatumGetFloat4(value)));
    return BoolGetDatum(
        probe->accepts >> (1 + compare64(as_integer(value, probe->type), probe->integer)) & 1);
}

Datum fast_expr_run_slowly(const FastExpr *probe, ExprContext *context, bool *is_null)
{
    Datum result;
    *is_null = false;
    if (probe->on_field && run_on_field(probe->on_field, context->ecxt_scantuple, &result))
        return result;
    if (probe->kind == PROBE_GENERAL)
        return ExecEvalExprSwitchContext(probe->state, context, is_null);
    *is_null = context->ecxt_scantuple->tts_isnull[probe->column];
    return *is_null
               ? 0
               : fast_expr_apply_slowly(probe, context->ecxt_scantuple->tts_values[probe->column]);
}
