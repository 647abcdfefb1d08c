#include "pg/catalog/formula.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "core/flow/condition.h"
#include "pg/catalog/sql_text.h"
#include "pg/catalog/trust.h"
#include "pg/types/numbers.h"

Node *leaf_param(int place, Oid type, Oid collation)
{
    Param *leaf = makeNode(Param);
    leaf->paramkind = PARAM_EXTERN;
    leaf->paramid = place + 1;
    leaf->paramtype = type;
    leaf->paramtypmod = -1;
    leaf->paramcollid = OidIsValid(collation) ? collation : get_typcollation(type);
    leaf->location = -1;
    return (Node *)leaf;
}

static Node *move_leaves(Node *node, void *distance)
{
    node = expression_tree_mutator(node, move_leaves, distance);
    if (node && IsA(node, Param))
        ((Param *)node)->paramid += *(int *)distance;
    return node;
}

Node *leaves_move(Node *tree, int distance)
{
    return move_leaves(tree, &distance);
}

int formula_id_process(const Formula *formula, const Param *leaf)
{
    return formula->condition && leaf_place(leaf) % FIELDS_OF_SIDE == FIELD_ID
               ? formula->condition->sides[leaf_place(leaf) / FIELDS_OF_SIDE].process
               : -1;
}

const char *const comparison_names[ACCEPTS_ALL] = {"", "<", "=", "<=", ">", "<>", ">="};

int accepted_orders(Oid operator)
{
    const char *name = operator<FirstGenbkiObjectId ? get_opname(operator) : "";
    for (int accepts = 0; accepts < ACCEPTS_ALL; accepts++)
        if (strcmp(name, comparison_names[accepts]) == 0)
            return accepts;
    return 0;
}

static bool is_integer(Oid type)
{
    return type == INT4OID || type == INT8OID;
}

static bool emit(Formula *formula, Operation operation, int argument, double constant)
{
    PUSH(formula->expression.program) = (Instruction){operation, argument, constant};
    return true;
}

static bool compile(Formula *formula, const Node *node, int depth);

static bool compile_constant(Formula *formula, const Const *constant)
{
    const Datum value = constant->constvalue;
    const Oid type = constant->consttype;
    if (constant->constisnull)
        return emit(formula, PUSH_CONSTANT, 0, NAN);
    if (type == NUMERICOID) {
        const double decimal = decimal_of_numeric(value);
        return isfinite(decimal) &&
               DatumGetBool(DirectFunctionCall2(numeric_eq, value, numeric_of_decimal(decimal))) &&
               emit(formula, PUSH_CONSTANT, 0, decimal);
    }
    double number = type == FLOAT8OID ? DatumGetFloat8(value)
                    : type == INT8OID ? (double)DatumGetInt64(value)
                    : type == INT4OID ? DatumGetInt32(value)
                                      : DatumGetBool(value);
    return isfinite(number) && (type != INT8OID || fabs(number) < PG_INT32_MAX) &&
           emit(formula, PUSH_CONSTANT, 0, number);
}

static bool emit_decimal(Formula *formula, Operation operation)
{
    if (operation == MULTIPLY || operation == DIVIDE)
        return emit(formula, operation, 0, 0) && emit(formula, ROUND_DECIMAL, 0, 0);
    return (operation == ADD || emit(formula, NEGATE, 0, 0)) && emit(formula, ADD_DECIMALS, 0, 0);
}

static bool compile_operator(Formula *formula, const OpExpr *operation, int depth)
{
    static const char arithmetic[] = "+-*/";
    const char *name = operation->opno < FirstGenbkiObjectId ? get_opname(operation->opno) : "?";
    const char *sign = name[1] == '\0' ? strchr(arithmetic, name[0]) : NULL;
    const bool gives_integer = is_integer(operation->opresulttype);
    if (!compile(formula, linitial(operation->args), depth))
        return false;
    if (list_length(operation->args) == 1)
        return strcmp(name, "-") == 0 && emit(formula, NEGATE, 0, 0) &&
               (!gives_integer || emit(formula, REQUIRE_SMALL, 0, 0));
    /* A program needs no guard around a divisor. */
    const Node *right = lsecond(operation->args);
    if (IsA(right, NullIfExpr) && ((const NullIfExpr *)right)->location < 0)
        right = linitial(((const NullIfExpr *)right)->args);
    if (!compile(formula, right, depth + 1))
        return false;
    if (accepted_orders(operation->opno))
        return emit(formula, COMPARE, accepted_orders(operation->opno), 0);
    if (!sign || (gives_integer && *sign == '/'))
        return false;
    const Operation arithmetic_operation = ADD + (sign - arithmetic);
    if (operation->opresulttype == NUMERICOID)
        return emit_decimal(formula, arithmetic_operation);
    return emit(formula, arithmetic_operation, 0, 0) &&
           (!gives_integer || emit(formula, REQUIRE_SMALL, 0, 0));
}

static bool compile_function(Formula *formula, const FuncExpr *call, int depth)
{
    switch (call->funcid) {
    case F_INT4_BOOL:
    case F_INT8_INT4:
    case F_FLOAT8_INT4:
    case F_FLOAT8_INT8:
    case F_FLOAT8_NUMERIC:
    case F_NUMERIC_INT4:
    case F_NUMERIC_INT8:
        return compile(formula, linitial(call->args), depth);
    case F_ABS_FLOAT8:
    case F_ABS_NUMERIC:
        return compile(formula, linitial(call->args), depth) && emit(formula, TAKE_ABSOLUTE, 0, 0);
    default:
        return false;
    }
}

static bool compile_logic(Formula *formula, const BoolExpr *logic, int depth)
{
    ListCell *cell;
    foreach (cell, logic->args) {
        bool is_first = foreach_current_index(cell) == 0;
        if (!compile(formula, lfirst(cell), depth + !is_first))
            return false;
        if (!is_first)
            emit(formula, logic->boolop == AND_EXPR ? LOGICAL_AND : LOGICAL_OR, 0, 0);
    }
    return logic->boolop != NOT_EXPR || emit(formula, LOGICAL_NOT, 0, 0);
}

/* False if it is not simple. `depth` operands are waiting. */
static bool compile(Formula *formula, const Node *node, int depth)
{
    const Oid type = exprType(node);
    const Param *leaf = (const Param *)node;
    const NullTest *test = (const NullTest *)node;
    const bool is_number = type == FLOAT8OID || type == NUMERICOID;
    check_stack_depth();
    if (depth == MAX_PROGRAM_DEPTH || !(is_number || type == BOOLOID || is_integer(type)))
        return false;
    switch (nodeTag(node)) {
    case T_Const:
        return compile_constant(formula, (const Const *)node);
    case T_Param:
        return (is_integer(type) || formula_id_process(formula, leaf) < 0) &&
               emit(formula, is_number ? PUSH_NUMBER : PUSH_INTEGER, leaf_place(leaf), 0);
    case T_OpExpr:
        return compile_operator(formula, (const OpExpr *)node, depth);
    case T_FuncExpr:
        return compile_function(formula, (const FuncExpr *)node, depth);
    case T_BoolExpr:
        return compile_logic(formula, (const BoolExpr *)node, depth);
    case T_NullTest:
        return compile(formula, (const Node *)test->arg, depth) && emit(formula, TEST_NULL, 0, 0) &&
               (test->nulltesttype == IS_NULL || emit(formula, LOGICAL_NOT, 0, 0));
    default:
        return false;
    }
}

static bool collect_leaves(Node *node, void *formula)
{
    if (node && IsA(node, Param))
        ((Formula *)formula)->leaves = list_append_unique(((Formula *)formula)->leaves, node);
    return node && expression_tree_walker(node, collect_leaves, formula);
}

Formula *formula_new(Spec *spec, Node *tree, const char *what, const Condition *condition)
{
    const Oid type = exprType(tree);
    Formula *formula = NEW(Formula);
    if (contain_volatile_functions(tree))
        RAISE(FAULT_UNSUPPORTED, psprintf("%s calls a volatile function", what),
              .hint = "Its value must follow from the processes alone.");
    trust_check_expression(tree);
    spec->unsimplified = lappend(spec->unsimplified, copyObjectImpl(tree));
    spec->is_parallel_unsafe |= !expression_is_parallel_safe(tree);
    *formula = (Formula){{type == FLOAT8OID ? SCALAR_NUMBER
                          : type == TEXTOID ? SCALAR_TEXT
                          : type == BOOLOID ? SCALAR_TRUTH
                                            : SCALAR_INTEGER},
                         spec->formulas.count,
                         what,
                         (Node *)expression_planner((Expr *)tree),
                         NIL,
                         condition};
    collect_leaves(formula->tree, formula);
    if (!compile(formula, formula->tree, 0))
        formula->expression.program.count = 0;
    PUSH(spec->formulas) = formula;
    return formula;
}
