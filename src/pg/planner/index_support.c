/* Lets the named relation functions, certainly and possibly use a GiST index and its statistics. */
#include "pg/planner/selectivity.h"

#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_func.h"
#include "utils/lsyscache.h"

static Node *call_own_function(const char *name, List *arguments)
{
    Oid types[3];
    ListCell *argument;
    foreach (argument, arguments)
        types[foreach_current_index(argument)] = exprType(lfirst(argument));
    Oid function = LookupFuncName(list_make2(makeString("predrel"), makeString(pstrdup(name))),
                                  list_length(arguments), types, true);
    if (!OidIsValid(function))
        return NULL;
    return (Node *)makeFuncExpr(function, get_func_rettype(function), arguments, InvalidOid,
                                InvalidOid, COERCE_EXPLICIT_CALL);
}

static List *index_condition(SupportRequestIndexCondition *request, Node *column, int strategy,
                             Node *value)
{
    Oid operator= value ? get_opfamily_member(request->opfamily, getBaseType(exprType(column)),
                                              exprType(value), (int16)strategy)
                        : InvalidOid;
    if (request->index->relam != GIST_AM_OID || !OidIsValid(operator) ||
        !is_pseudo_constant_for_index(request->root, value, request->index))
        return NIL;
    request->lossy = false;
    return list_make1(make_opclause(operator, BOOLOID, false, (Expr *)column, (Expr *)value,
                                    InvalidOid, InvalidOid));
}

static void estimate_call(SupportRequestSelectivity *request, Allen relations, bool certain)
{
    RelationClause clause = {{linitial(request->args), llast(request->args)}, relations, certain};
    request->selectivity = relation_selectivity(request->root, &clause, request->varRelid,
                                                request->is_join ? request->sjinfo : NULL);
}

/* For predrel.precedes(a, b) and its like. */
SQL_FUNCTION(relation_function_support)
{
    Node *node = (Node *)PG_GETARG_POINTER(0);
    if (IsA(node, SupportRequestSelectivity)) {
        SupportRequestSelectivity *request = (SupportRequestSelectivity *)node;
        estimate_call(request, function_relations(request->funcid), true);
        PG_RETURN_POINTER(request);
    }
    if (IsA(node, SupportRequestIndexCondition) &&
        is_funcclause(((SupportRequestIndexCondition *)node)->node)) {
        SupportRequestIndexCondition *request = (SupportRequestIndexCondition *)node;
        List *arguments = ((FuncExpr *)request->node)->args;
        Allen relation = function_relations(request->funcid);
        if (relation != ALLEN_NONE)
            PG_RETURN_POINTER(index_condition(
                request, list_nth(arguments, request->indexarg),
                relations_strategy(request->indexarg == 0 ? relation : allen_converse(relation)),
                list_nth(arguments, 1 - request->indexarg)));
    }
    PG_RETURN_POINTER(NULL);
}

/* For a function of (a, relations, b). */
static Node *support_judgement(Node *node, bool certain)
{
    if (IsA(node, SupportRequestSelectivity)) {
        SupportRequestSelectivity *request = (SupportRequestSelectivity *)node;
        Const *given = (Const *)estimate_expression_value(request->root, lsecond(request->args));
        Allen relations = IsA(given, Const) && !given->constisnull
                              ? DatumGetUInt16(given->constvalue)
                              : ALLEN_INTERSECTS;
        estimate_call(request, relations, certain);
        return node;
    }
    if (!IsA(node, SupportRequestIndexCondition))
        return NULL;

    SupportRequestIndexCondition *request = (SupportRequestIndexCondition *)node;
    if (!is_funcclause(request->node) || request->indexarg == 1)
        return NULL;
    List *arguments = ((FuncExpr *)request->node)->args;
    Node *relations = request->indexarg == 0
                          ? lsecond(arguments)
                          : call_own_function("converse", list_make1(lsecond(arguments)));
    Node *test =
        relations
            ? call_own_function("_relation_test",
                                list_make3(relations, list_nth(arguments, 2 - request->indexarg),
                                           makeBoolConst(certain, false)))
            : NULL;
    return (Node *)index_condition(request, list_nth(arguments, request->indexarg), STRATEGY_TEST,
                                   eval_const_expressions(request->root, test));
}

SQL_EXPRESSION(certainly_support, Pointer, support_judgement((Node *)PG_GETARG_POINTER(0), true))
SQL_EXPRESSION(possibly_support, Pointer, support_judgement((Node *)PG_GETARG_POINTER(0), false))
