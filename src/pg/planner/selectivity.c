#include "pg/planner/selectivity.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "pg/common/extension.h"
#include "pg/planner/distribution.h"

static bool load_side(PlannerInfo *root, Node *side, Distribution *result)
{
    Node *timestamp = timestamp_under(side);
    return distribution_load(root, timestamp ? timestamp : side, result);
}

static Allen relations_of_side(const RelationClause *clause, int side)
{
    return side == 0 ? clause->relations : allen_converse(clause->relations);
}

/* A side without statistics is taken to be like the other. */
double pair_selectivity(PlannerInfo *root, const RelationClause *clause)
{
    Distribution sides[2];
    bool known[] = {load_side(root, clause->sides[0], &sides[0]),
                    load_side(root, clause->sides[1], &sides[1])};
    if (!known[0] && !known[1])
        return relation_default_selectivity(clause->relations);
    int finer = !known[0] || (known[1] && sides[1].distinct > sides[0].distinct);
    return distribution_share_of_pairs(&sides[finer], relations_of_side(clause, finer),
                                       clause->certain, &sides[known[!finer] ? !finer : finer]);
}

static double selectivity_alone(PlannerInfo *root, const RelationClause *clause)
{
    Relids first = pull_varnos(root, clause->sides[0]);
    Relids second = pull_varnos(root, clause->sides[1]);
    if (!bms_is_empty(first) && !bms_is_empty(second) && !bms_overlap(first, second))
        return pair_selectivity(root, clause);

    int varying = bms_is_empty(first);
    Const *other = (Const *)estimate_expression_value(root, clause->sides[!varying]);
    Distribution column;
    if (IsA(other, Const) && other->constisnull)
        return 0;
    /* Anyone can attach an estimator to an operator on other types. */
    if (!IsA(other, Const) || other->consttype != extension_type("intervalts") ||
        !load_side(root, clause->sides[varying], &column))
        return relation_default_selectivity(clause->relations);
    return distribution_share_passing(&column, &(RelationTest){*DatumGetSpan(other->constvalue),
                                                               relations_of_side(clause, varying),
                                                               clause->certain});
}

/* The one table that an expression reads, or NULL. */
static RelOptInfo *table_of(PlannerInfo *root, Node *expression)
{
    int index;
    return bms_get_singleton_member(pull_varnos(root, expression), &index)
               ? root->simple_rel_array[index]
               : NULL;
}

/* For semi and anti joins, the planner wants the share of the outer rows that have a partner. */
static double share_with_partner(PlannerInfo *root, const RelationClause *clause, double of_pairs,
                                 const SpecialJoinInfo *join)
{
    for (int side = 0; side < 2; side++) {
        const RelOptInfo *inner = table_of(root, clause->sides[side]);
        if (inner && bms_is_subset(inner->relids, join->syn_righthand))
            return -expm1(-of_pairs * inner->rows);
    }
    return DEFAULT_INEQ_SEL;
}

/* Those of the clause's implied bounds that stand beside it. */
static List *bounds_in_force(PlannerInfo *root, const RelationClause *clause, int relation_index)
{
    List *found = NIL;
    for (int side = 0; side < 2; side++) {
        List *bounds = implied_bounds(clause, side);
        const RelOptInfo *table = bounds ? table_of(root, clause->sides[side]) : NULL;
        if (!table || (relation_index != 0 && relation_index != (int)table->relid))
            continue;
        List *restrictions = list_concat_copy(table->baserestrictinfo, table->joininfo);
        ListCell *cell;
        foreach (cell, restrictions)
            if (list_member(bounds, lfirst_node(RestrictInfo, cell)->clause))
                found = list_append_unique(found, lfirst_node(RestrictInfo, cell)->clause);
    }
    return found;
}

double relation_selectivity(PlannerInfo *root, const RelationClause *clause, int relation_index,
                            SpecialJoinInfo *join)
{
    double selectivity = selectivity_alone(root, clause);
    if (join && (join->jointype == JOIN_SEMI || join->jointype == JOIN_ANTI))
        selectivity = share_with_partner(root, clause, selectivity, join);

    /* The planner multiplies this by the share that passes the bounds, as if independent. */
    double of_bounds = clauselist_selectivity(root, bounds_in_force(root, clause, relation_index),
                                              relation_index, JOIN_INNER, join);
    return selectivity < of_bounds ? selectivity / of_bounds : 1;
}

static double operator_selectivity(FunctionCallInfo fcinfo, int relation_index,
                                   SpecialJoinInfo *join)
{
    List *sides = (List *)PG_GETARG_POINTER(2);
    RelationClause clause = {
        {linitial(sides), llast(sides)}, function_relations(get_opcode(PG_GETARG_OID(1))), true};
    if (clause.relations == ALLEN_NONE)
        return relation_default_selectivity(ALLEN_INTERSECTS);
    return relation_selectivity((PlannerInfo *)PG_GETARG_POINTER(0), &clause, relation_index, join);
}

SQL_EXPRESSION(intervalts_restrict_selectivity, Float8,
               operator_selectivity(fcinfo, PG_GETARG_INT32(3), NULL))
SQL_EXPRESSION(intervalts_join_selectivity, Float8,
               operator_selectivity(fcinfo, 0, (SpecialJoinInfo *)PG_GETARG_POINTER(4)))

/* The right side of the operator is a call of predrel._relation_test, or its result. */
static bool parse_test(PlannerInfo *root, Node *column, Node *given, RelationClause *clause)
{
    Node *bytes = estimate_expression_value(root, given);
    if (IsA(bytes, Const) && exprType(bytes) == BYTEAOID && !((Const *)bytes)->constisnull) {
        RelationTest test = relation_test_from_datum(((Const *)bytes)->constvalue);
        Const *other = makeConst(extension_type("intervalts"), -1, InvalidOid, sizeof(Span),
                                 span_datum(test.other), false, false);
        *clause = (RelationClause){{column, (Node *)other}, test.relations, test.certain};
        return true;
    }
    if (!is_funcclause(bytes) || !function_is(((FuncExpr *)bytes)->funcid, relation_test_make))
        return false;
    List *arguments = ((FuncExpr *)bytes)->args;
    Const *relations = linitial(arguments);
    Const *certain = lthird(arguments);
    if (!IsA(relations, Const) || !IsA(certain, Const))
        return false;
    *clause = (RelationClause){{column, lsecond(arguments)},
                               DatumGetUInt16(relations->constvalue),
                               DatumGetBool(certain->constvalue)};
    return true;
}

/* For the index conditions that index_support.c makes. */
SQL_FUNCTION(relation_test_selectivity)
{
    PlannerInfo *root = (PlannerInfo *)PG_GETARG_POINTER(0);
    List *sides = (List *)PG_GETARG_POINTER(2);
    RelationClause clause;
    PG_RETURN_FLOAT8(list_length(sides) == 2 &&
                             parse_test(root, linitial(sides), lsecond(sides), &clause)
                         ? selectivity_alone(root, &clause)
                         : relation_default_selectivity(ALLEN_INTERSECTS));
}
