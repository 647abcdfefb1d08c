#include "pg/planner/join_clauses.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/common/settings.h"
#include "pg/planner/relation_clause.h"

/* A condition on time, with its operands in the order in which it is written. */
typedef struct TimeCondition {
    Node *times[2];
    ExtentRule rules[2];
    Allen relations;
    TestKind kind;
} TimeCondition;

static bool parse_span_condition(Node *node, TimeCondition *condition)
{
    RelationClause clause;
    if (!relation_clause_parse(node, &clause))
        return false;
    condition->relations = clause.relations;
    condition->kind = clause.certain ? TEST_CERTAIN : TEST_POSSIBLE;
    for (int i = 0; i < 2; i++) {
        Node *timestamp = timestamp_under(clause.sides[i]);
        condition->times[i] = timestamp ? timestamp : clause.sides[i];
        condition->rules[i].source = timestamp        ? SOURCE_TIMESTAMP
                                     : clause.certain ? SOURCE_CERTAIN_SPAN
                                                      : SOURCE_POSSIBLE_SPAN;
    }
    return true;
}

static bool parse_range_condition(Node *node, TimeCondition *condition)
{
    static const struct {
        Oid function;
        Allen relations;
        ExtentSource sources[2];
    } operators[] = {
        {F_RANGE_OVERLAPS, ALLEN_INTERSECTS, {SOURCE_RANGE, SOURCE_RANGE}},
        {F_RANGE_ADJACENT, ALLEN_MEETS | ALLEN_MET_BY, {SOURCE_RANGE, SOURCE_RANGE}},
        {F_RANGE_CONTAINS, ALLEN_COVERS, {SOURCE_CONTAINING_RANGE, SOURCE_CONTAINED_RANGE}},
        {F_RANGE_CONTAINED_BY, ALLEN_COVERED_BY, {SOURCE_CONTAINED_RANGE, SOURCE_CONTAINING_RANGE}},
        {F_RANGE_CONTAINS_ELEM, ALLEN_COVERS, {SOURCE_RANGE, SOURCE_TIMESTAMP}},
        {F_ELEM_CONTAINED_BY_RANGE, ALLEN_COVERED_BY, {SOURCE_TIMESTAMP, SOURCE_RANGE}},
    };
    if (!setting_enable_range_joins || !is_opclause(node))
        return false;
    Oid function = get_opcode(((OpExpr *)node)->opno);
    for (size_t i = 0; i < lengthof(operators); i++) {
        if (operators[i].function != function)
            continue;
        const ExtentSource *sources = operators[i].sources;
        *condition = (TimeCondition){{get_leftop(node), get_rightop(node)},
                                     {{sources[0]}, {sources[1]}},
                                     operators[i].relations,
                                     TEST_RANGES};
        Oid type = getBaseType(exprType(condition->times[sources[0] == SOURCE_TIMESTAMP]));
        return type == TSTZRANGEOID || type == TSRANGEOID;
    }
    return false;
}

static bool parse_time_condition(Node *node, TimeCondition *condition)
{
    return (parse_span_condition(node, condition) || parse_range_condition(node, condition)) &&
           extent_choose_parts(condition->relations, &condition->rules[0].part,
                               &condition->rules[1].part);
}

/* Whether it can be worked out once for each row of that input, and kept. */
static bool belongs_to(PlannerInfo *root, Node *operand, const RelOptInfo *input)
{
    Relids used = pull_varnos(root, operand);
    return !bms_is_empty(used) && bms_is_subset(used, input->relids) &&
           !contain_volatile_functions(operand) && !contain_subplans(operand);
}

/* Which operand is the outer side's, if the other is the inner side's; else -1. */
static int outer_operand(PlannerInfo *root, Node *const operands[2],
                         RelOptInfo *const inputs[SIDE_COUNT])
{
    for (int i = 0; i < 2; i++)
        if (belongs_to(root, operands[i], inputs[OUTER_SIDE]) &&
            belongs_to(root, operands[1 - i], inputs[INNER_SIDE]))
            return i;
    return -1;
}

Selectivity share_of_pairs(PlannerInfo *root, RelOptInfo *const inputs[SIDE_COUNT],
                           List *restrictions)
{
    SpecialJoinInfo *plain = makeNode(SpecialJoinInfo);
    plain->min_lefthand = plain->syn_lefthand = inputs[OUTER_SIDE]->relids;
    plain->min_righthand = plain->syn_righthand = inputs[INNER_SIDE]->relids;
    plain->jointype = JOIN_INNER;
    return clauselist_selectivity(root, restrictions, 0, JOIN_INNER, plain);
}

/* Returns the most selective one, or NULL. */
static RestrictInfo *choose_time_condition(PlannerInfo *root, RelOptInfo *const inputs[SIDE_COUNT],
                                           List *restrictions, JoinPlan *plan)
{
    RestrictInfo *best = NULL;
    ListCell *cell;
    foreach (cell, restrictions) {
        RestrictInfo *restriction = lfirst(cell);
        TimeCondition condition;
        if (!parse_time_condition((Node *)restriction->clause, &condition))
            continue;
        int outer = outer_operand(root, condition.times, inputs);
        if (outer < 0 || (best && share_of_pairs(root, inputs, list_make1(best)) <=
                                      share_of_pairs(root, inputs, list_make1(restriction))))
            continue;
        best = restriction;
        plan->relations = outer == 0 ? condition.relations : allen_converse(condition.relations);
        plan->kind = condition.kind;
        for (int side = 0; side < SIDE_COUNT; side++)
            plan->sides[side] = (SidePlan){.time = condition.times[side ^ outer],
                                           .rule = condition.rules[side ^ outer]};
    }
    return best;
}

static bool add_key(PlannerInfo *root, RelOptInfo *const inputs[SIDE_COUNT],
                    const RestrictInfo *restriction, JoinPlan *plan)
{
    Oid equality = restriction->hashjoinoperator;
    RegProcedure hashes[2];
    if (!OidIsValid(equality) || !op_strict(equality) ||
        !get_op_hash_functions(equality, &hashes[0], &hashes[1]))
        return false;
    OpExpr *clause = castNode(OpExpr, restriction->clause);
    Node *operands[] = {linitial(clause->args), lsecond(clause->args)};
    int outer = outer_operand(root, operands, inputs);
    for (int i = 0; outer >= 0 && i < SIDE_COUNT; i++) {
        SidePlan *side = &plan->sides[i];
        side->keys = lappend(side->keys, operands[i ^ outer]);
        side->hash_functions = lappend_oid(side->hash_functions, hashes[i ^ outer]);
        side->collations = lappend_oid(side->collations, clause->inputcollid);
    }
    return outer >= 0;
}

/* Alone, such a key needs neither hashing nor a second look. A shorter one may have spare bytes. */
static bool fits_a_group(const RestrictInfo *key)
{
    return get_opcode(key->hashjoinoperator) == F_INT4EQ;
}

bool join_clauses_sort(PlannerInfo *root, RelOptInfo *join, RelOptInfo *const inputs[SIDE_COUNT],
                       List *restrictions, JoinPlan *plan, JoinClauses *clauses)
{
    List *joining = NIL;
    ListCell *cell;
    *clauses = (JoinClauses){0};
    foreach (cell, restrictions) {
        RestrictInfo *restriction = lfirst(cell);
        if (IS_OUTER_JOIN(plan->type) && RINFO_IS_PUSHED_DOWN(restriction, join->relids))
            clauses->afterwards = lappend(clauses->afterwards, restriction);
        else
            joining = lappend(joining, restriction);
    }
    RestrictInfo *on_time = choose_time_condition(root, inputs, joining, plan);
    if (!on_time)
        return false;

    RelationClause relation;
    List *bounds = relation_clause_parse((Node *)on_time->clause, &relation)
                       ? all_implied_bounds(&relation)
                       : NIL;
    foreach (cell, joining) {
        RestrictInfo *restriction = lfirst(cell);
        List **list = restriction == on_time || add_key(root, inputs, restriction, plan)
                          ? &clauses->conditions
                      : list_member(bounds, restriction->clause) ? &clauses->implied
                                                                 : &clauses->filters;
        *list = lappend(*list, restriction);
    }
    clauses->rechecks = list_delete_ptr(list_copy(clauses->conditions), on_time);
    if (list_length(clauses->rechecks) == 1 && fits_a_group(linitial(clauses->rechecks)))
        clauses->rechecks = plan->sides[OUTER_SIDE].hash_functions =
            plan->sides[INNER_SIDE].hash_functions = NIL;
    return true;
}
