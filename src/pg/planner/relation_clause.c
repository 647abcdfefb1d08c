#include "pg/planner/relation_clause.h"

#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/common/extension.h"

bool relation_clause_parse(Node *node, RelationClause *clause)
{
    List *arguments = is_opclause(node)     ? ((OpExpr *)node)->args
                      : is_funcclause(node) ? ((FuncExpr *)node)->args
                                            : NIL;
    /* Every query's conditions come here, and most are turned away without a look-up. */
    if (list_length(arguments) < 2 || exprType(linitial(arguments)) < FirstNormalObjectId ||
        get_typlen(exprType(linitial(arguments))) != sizeof(Span))
        return false;
    Oid function =
        is_opclause(node) ? get_opcode(((OpExpr *)node)->opno) : ((FuncExpr *)node)->funcid;
    *clause = (RelationClause){{linitial(arguments), llast(arguments)}, ALLEN_NONE, true};
    if (list_length(arguments) == 2) {
        clause->relations = function_relations(function);
        return clause->relations != ALLEN_NONE;
    }
    Const *relations = lsecond(arguments);
    if (!IsA(relations, Const) || relations->constisnull)
        return false;
    clause->relations = DatumGetUInt16(relations->constvalue);
    clause->certain = function_is(function, intervalts_certainly);
    return clause->certain || function_is(function, intervalts_possibly);
}

Node *timestamp_under(Node *side)
{
    FuncExpr *cast = (FuncExpr *)side;
    return is_funcclause(side) && list_length(cast->args) == 1 &&
                   function_is(cast->funcid, intervalts_from_timestamptz)
               ? linitial(cast->args)
               : NULL;
}

static Expr *compare_with_bound(Node *timestamp, int strategy, const char *accessor, Node *span)
{
    Oid family = lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    Node *bound = (Node *)makeFuncExpr(extension_function(accessor), TIMESTAMPTZOID,
                                       list_make1(copyObject(span)), InvalidOid, InvalidOid,
                                       COERCE_EXPLICIT_CALL);
    if (IsA(span, Const))
        bound = eval_const_expressions(NULL, bound);
    Expr *comparison = make_opclause(
        get_opfamily_member(family, TIMESTAMPTZOID, TIMESTAMPTZOID, (int16)strategy), BOOLOID,
        false, (Expr *)copyObject(timestamp), (Expr *)bound, InvalidOid, InvalidOid);
    set_opfuncid((OpExpr *)comparison);
    return comparison;
}

/* NULL unless that side is a timestamptz, and both sides can be evaluated again. */
static Node *bounded_timestamp(const RelationClause *clause, int side)
{
    Node *timestamp = timestamp_under(clause->sides[side]);
    Node *both = (Node *)list_make2(timestamp, clause->sides[1 - side]);
    return timestamp && !contain_volatile_functions(both) && !contain_subplans(both) ? timestamp
                                                                                     : NULL;
}

/*
 * As an instant moves forward, it precedes a period, starts it, is during it, is met by it and is
 * preceded by it. It can also equal another instant, whose start is its end. A certain relation
 * holds for every true time of a bound, and a possible one for some.
 */
List *implied_bounds(const RelationClause *clause, int side)
{
    Node *timestamp = bounded_timestamp(clause, side);
    Node *span = clause->sides[1 - side];
    if (!timestamp)
        return NIL;

    Allen relations = side == 0 ? clause->relations : allen_converse(clause->relations);
    if (IsA(span, Const) && !((Const *)span)->constisnull &&
        !span_is_instant(DatumGetSpan(((Const *)span)->constvalue)))
        relations &= ~ALLEN_EQUALS;
    const Allen at_start = ALLEN_STARTS | ALLEN_EQUALS;
    const Allen at_end = ALLEN_MET_BY | ALLEN_EQUALS;
    const char *lower = clause->certain ? "latest" : "earliest";
    const char *upper = clause->certain ? "earliest" : "latest";
    List *bounds = NIL;

    if (!(relations & ALLEN_PRECEDES)) {
        bool from_start = relations & (at_start | ALLEN_DURING);
        bool closed = relations & (from_start ? at_start : at_end);
        bounds = lappend(
            bounds, compare_with_bound(
                        timestamp, closed ? BTGreaterEqualStrategyNumber : BTGreaterStrategyNumber,
                        psprintf("%s_%s", from_start ? "start" : "end", lower), span));
    }
    if (!(relations & ALLEN_PRECEDED_BY)) {
        bool to_end = relations & (ALLEN_MET_BY | ALLEN_DURING);
        bool closed = relations & (to_end ? at_end : at_start);
        bounds = lappend(
            bounds,
            compare_with_bound(timestamp, closed ? BTLessEqualStrategyNumber : BTLessStrategyNumber,
                               psprintf("%s_%s", to_end ? "end" : "start", upper), span));
    }
    return bounds;
}

List *all_implied_bounds(const RelationClause *clause)
{
    return list_concat(implied_bounds(clause, 0), implied_bounds(clause, 1));
}

/* No time lies within these bounds of an instant, however uncertain it is. */
List *sufficient_bounds(const RelationClause *clause, int side)
{
    Node *timestamp = bounded_timestamp(clause, side);
    Node *span = clause->sides[1 - side];
    const Allen relations = side == 0 ? clause->relations : allen_converse(clause->relations);
    if (!timestamp || !(relations & ALLEN_DURING))
        return NIL;
    const int from =
        relations & ALLEN_STARTS ? BTGreaterEqualStrategyNumber : BTGreaterStrategyNumber;
    return list_make2(compare_with_bound(timestamp, from, "start_latest", span),
                      compare_with_bound(timestamp, BTLessStrategyNumber, "end_earliest", span));
}
