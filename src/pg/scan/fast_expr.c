#include "pg/scan/fast_expr.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"

#include "pg/catalog/formula.h"

static const Var *as_column(const Node *node)
{
    while (IsA(node, RelabelType))
        node = (const Node *)((const RelabelType *)node)->arg;
    return IsA(node, Var) && ((const Var *)node)->varattno > 0 ? (const Var *)node : NULL;
}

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

static bool compile_comparison(const OpExpr *test, FastExpr *probe)
{
    const Var *column = list_length(test->args) == 2 ? as_column(linitial(test->args)) : NULL;
    const Const *constant = llast(test->args);
    if (!column || !IsA(constant, Const) || constant->constisnull)
        return false;
    *probe = (FastExpr){PROBE_NUMBER, column->varattno - 1, exprType(linitial(test->args)),
                        accepted_orders(test->opno)};
    if (is_integer(probe->type) && is_integer(constant->consttype)) {
        probe->integer = as_integer(constant->constvalue, constant->consttype);
        return probe->accepts != 0;
    }
    if (!is_real(probe->type) || !is_real(constant->consttype))
        return false;
    probe->kind = probe->type == FLOAT8OID ? PROBE_FLOAT8 : PROBE_NUMBER;
    probe->real = as_real(constant->constvalue, constant->consttype);
    return probe->accepts != 0 && !isnan(probe->real);
}

static bool compile_cast(const FuncExpr *cast, FastExpr *probe)
{
    const bool makes_float8 = cast->funcid == F_FLOAT8_FLOAT4 || cast->funcid == F_FLOAT8_INT2 ||
                              cast->funcid == F_FLOAT8_INT4 || cast->funcid == F_FLOAT8_INT8;
    const Var *column = makes_float8 ? as_column(linitial(cast->args)) : NULL;
    if (column)
        *probe = (FastExpr){PROBE_TO_FLOAT8, column->varattno - 1, exprType(linitial(cast->args))};
    return column && (is_integer(probe->type) || is_real(probe->type));
}

FastExpr fast_expr_compile(Node *expression)
{
    FastExpr probe = {PROBE_NONE};
    if (!expression)
        return probe;
    Expr *planned = expression_planner((Expr *)expression);
    const Var *column = as_column((Node *)planned);
    if (column)
        return (FastExpr){PROBE_COLUMN, column->varattno - 1};
    if ((IsA(planned, OpExpr) && compile_comparison((OpExpr *)planned, &probe)) ||
        (IsA(planned, FuncExpr) && compile_cast((FuncExpr *)planned, &probe)))
        return probe;
    return (FastExpr){.kind = PROBE_GENERAL, .state = ExecInitExpr(planned, NULL)};
}

Datum fast_expr_apply_slowly(const FastExpr *probe, Datum value)
{
    if (probe->kind == PROBE_TO_FLOAT8)
        return Float8GetDatum(probe->type == FLOAT4OID ? DatumGetFloat4(value)
                                                       : (double)as_integer(value, probe->type));
    if (probe->type == FLOAT4OID)
        return BoolGetDatum(fast_expr_accepts_real(probe, DatumGetFloat4(value)));
    return BoolGetDatum(
        probe->accepts >> (1 + compare64(as_integer(value, probe->type), probe->integer)) & 1);
}

Datum fast_expr_run_slowly(const FastExpr *probe, ExprContext *context, bool *is_null)
{
    if (probe->kind == PROBE_GENERAL)
        return ExecEvalExprSwitchContext(probe->state, context, is_null);
    *is_null = context->ecxt_scantuple->tts_isnull[probe->column];
    return fast_expr_apply_slowly(probe, context->ecxt_scantuple->tts_values[probe->column]);
}
