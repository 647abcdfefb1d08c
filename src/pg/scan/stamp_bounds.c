#include "pg/scan/stamp_bounds.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#define NEAR (2 * USECS_PER_DAY)
#define UNIX_TO_POSTGRES_SECONDS ((double)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

/* The lower bound or the upper. */
typedef struct Side {
    const char *operator;
    int outwards;
} Side;

Node *compare_with_constant(Node *expression, const char *operator, Oid type, Datum value)
{
    List *name = list_make2(makeString("pg_catalog"), makeString(pstrdup(operator)));
    Const *constant =
        makeConst(type, -1, InvalidOid, get_typlen(type), value, false, get_typbyval(type));
    return (Node *)make_op(make_parsestate(NULL), name, copyObject(expression), (Node *)constant,
                           NULL, -1);
}

/*
 * A comparison with a timestamptz depends on the time zone, so the planner would leave pruning to
 * the executor, and lock all partitions. Of the offsets that the zone has nearby, the widest is
 * taken.
 */
static Node *bound_local_time(Node *time, Side side, Moment moment, bool is_date)
{
    if (moment < MOMENT_MIN + 2 * NEAR || moment > MOMENT_MAX - 2 * NEAR)
        return NULL;
    Timestamp bound = 0;
    for (int step = -1; step <= 1; step++) {
        const Duration distance = step * NEAR;
        const Timestamp local = DatumGetTimestamp(DirectFunctionCall1(
                                    timestamptz_timestamp, Int64GetDatum(moment + distance))) -
                                distance;
        bound = step == -1 || compare64(local, bound) == side.outwards ? local : bound;
    }
    if (is_date && side.outwards < 0)
        bound -= USECS_PER_DAY;
    return compare_with_constant(time, side.operator, TIMESTAMPOID, TimestampGetDatum(bound));
}

static Oid function_of(const Node *node)
{
    return is_funcclause(node) ? ((const FuncExpr *)node)->funcid
           : is_opclause(node) ? get_opcode(((const OpExpr *)node)->opno)
                               : InvalidOid;
}

/* Those that keep the order, and the value but for rounding. */
static Node *without_casts(Node *number)
{
    for (;; number = linitial(((FuncExpr *)number)->args)) {
        const Oid cast = is_funcclause(number) ? function_of(number) : InvalidOid;
        if (cast != F_FLOAT8_INT4 && cast != F_FLOAT8_INT8 && cast != F_FLOAT8_NUMERIC &&
            cast != F_NUMERIC_INT4 && cast != F_NUMERIC_INT8)
            return number;
    }
}

/* For `milliseconds / 1000.0` and its like: returns the dividend, and sets how many make a second.
 */
static Node *without_divisor(Node *seconds, double *divisor)
{
    const Oid function = is_opclause(seconds) ? function_of(seconds) : InvalidOid;
    *divisor = 1;
    if (function != F_NUMERIC_DIV && function != F_FLOAT8DIV && function != F_INT8DIV &&
        function != F_INT84DIV && function != F_INT4DIV)
        return seconds;
    const Const *given = (Const *)eval_const_expressions(NULL, copyObject(get_rightop(seconds)));
    const double value = IsA(given, Const) && !given->constisnull
                             ? strtod(datum_print(given->consttype, given->constvalue), NULL)
                             : 0;
    if (!(value > 0))
        return seconds;
    *divisor = value;
    return without_casts(get_leftop(seconds));
}

/* On the number in to_timestamp(number). The margin covers all rounding, and whole divisions. */
static Node *bound_epoch(Node *time, Side side, Moment moment)
{
    if (function_of(time) != F_TO_TIMESTAMP_FLOAT8)
        return NULL;
    double divisor;
    Node *number = without_divisor(without_casts(linitial(((FuncExpr *)time)->args)), &divisor);
    const Oid type = getBaseType(exprType(number));
    const double margin = type == FLOAT8OID && divisor == 1 ? 0.01 : 1.01;
    const double bound =
        ((double)moment / USECS_PER_SEC + UNIX_TO_POSTGRES_SECONDS + side.outwards * margin) *
        divisor;
    const double whole = side.outwards < 0 ? floor(bound) : ceil(bound);
    if (type == FLOAT8OID)
        return compare_with_constant(number, side.operator, type, Float8GetDatum(bound));
    if (!FLOAT8_FITS_IN_INT64(whole))
        return NULL;
    if (type == NUMERICOID)
        return compare_with_constant(number, side.operator, type,
                                     NumericGetDatum(int64_to_numeric((int64)whole)));
    return type == INT4OID || type == INT8OID
               ? compare_with_constant(number, side.operator, INT8OID, Int64GetDatum((int64)whole))
               : NULL;
}

static List *add_bounds(List *conditions, Node *time, Side side, Moment moment)
{
    const Oid type = getBaseType(exprType(time));
    if (!moment_is_finite(moment))
        return conditions;
    /* An index may also be on to_timestamp() itself. */
    if (type == TIMESTAMPTZOID)
        conditions = lappend(conditions, compare_with_constant(time, side.operator, type,
                                                               TimestampTzGetDatum(moment)));
    Node *bound = type == TIMESTAMPTZOID ? bound_epoch(time, side, moment)
                                         : bound_local_time(time, side, moment, type == DATEOID);
    return bound ? lappend(conditions, bound) : conditions;
}

/* No unit up to a week is longer than this, even where the clocks change. */
static Duration longest_truncation(const Node *unit)
{
    const Const *given = (const Const *)unit;
    int field;
    if (!IsA(given, Const) || given->constisnull ||
        DecodeUnits(0, host_fold_case(TextDatumGetCString(given->constvalue)), &field) != UNITS)
        return UNBOUNDED;
    return field == DTK_WEEK                            ? 8 * USECS_PER_DAY
           : field == DTK_DAY                           ? 2 * USECS_PER_DAY
           : field == DTK_HOUR                          ? 2 * USECS_PER_HOUR
           : field == DTK_MINUTE || field == DTK_SECOND ? USECS_PER_MINUTE
                                                        : UNBOUNDED;
}

Node *stamp_without_truncation(Node *time, Duration *most_cut_off)
{
    const List *arguments =
        function_of(time) == F_DATE_TRUNC_TEXT_TIMESTAMPTZ ? ((FuncExpr *)time)->args : NIL;
    *most_cut_off = arguments ? longest_truncation(linitial(arguments)) : UNBOUNDED;
    return *most_cut_off == UNBOUNDED ? time : lsecond(arguments);
}

List *stamp_bounds(Node *time, Moment from, Moment to)
{
    Duration most_cut_off;
    Node *exact = stamp_without_truncation(time, &most_cut_off);
    List *bounds = exact == time ? NIL
                                 : stamp_bounds(exact, moment_add(from, -most_cut_off),
                                                moment_add(to, most_cut_off));
    return add_bounds(add_bounds(bounds, time, (Side){">=", -1}, from), time, (Side){"<=", 1}, to);
}
