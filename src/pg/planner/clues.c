#include "pg/planner/clues.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/planner/relation_clause.h"

/* Only episodes have timestamps there. */
enum { KEY_COLUMN = 1, START_COLUMN, FINISH_COLUMN };

typedef struct ClueSearch {
    PlannerInfo *root;
    const RelOptInfo *result;
    Clues clues;
} ClueSearch;

static bool is_column(const ClueSearch *search, const Node *node, int number, Oid type)
{
    const Var *column = (const Var *)node;
    return IsA(node, Var) && column->varno == (int)search->result->relid &&
           column->varlevelsup == 0 && column->vartype == type &&
           (number == 0 || column->varattno == number);
}

static void add_clue(ClueSearch *search, ClueKind kind, Oid detail, Node *value)
{
    if (bms_is_member((int)search->result->relid, pull_varnos(search->root, value)) ||
        contain_volatile_functions(value) || contain_subplans(value))
        return;
    search->clues.values = lappend(search->clues.values, value);
    search->clues.kinds = lappend_int(search->clues.kinds, kind);
    search->clues.details = lappend_oid(search->clues.details, detail);
}

/* In the default order of the type, or 0. */
static int strategy_of(Oid operator, Oid type)
{
    Oid family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    return OidIsValid(family) ? get_op_opfamily_strategy(operator, family) : 0;
}

/* A view reads the key as its own type. */
static bool is_key(const ClueSearch *search, const Node *node)
{
    if (IsA(node, CoerceViaIO))
        node = (const Node *)((const CoerceViaIO *)node)->arg;
    else if (IsA(node, RelabelType))
        node = (const Node *)((const RelabelType *)node)->arg;
    return is_column(search, node, KEY_COLUMN, TEXTOID);
}

static bool compares_keys(const ClueSearch *search, const Node *side, Oid operator, Oid collation)
{
    return is_key(search, side) && strategy_of(operator, exprType(side)) == BTEqualStrategyNumber &&
           (!OidIsValid(collation) || get_collation_isdeterministic(collation));
}

static bool is_finish(const ClueSearch *search, const Node *node)
{
    return is_column(search, node, FINISH_COLUMN, TIMESTAMPTZOID);
}

/* An episode without a finish can end at any later time, so it is within every lower bound. */
static void look_at_time(ClueSearch *search, Node *side, Oid operator, Node * value,
                         bool admits_ongoing)
{
    if (IsA(side, CoalesceExpr) && is_finish(search, linitial(((CoalesceExpr *)side)->args))) {
        side = linitial(((CoalesceExpr *)side)->args);
        admits_ongoing = true;
    }
    const bool is_start = is_column(search, side, START_COLUMN, TIMESTAMPTZOID);
    const int strategy =
        is_start || is_finish(search, side) ? strategy_of(operator, TIMESTAMPTZOID) : 0;
    if (strategy >= BTEqualStrategyNumber)
        add_clue(search, CLUE_ENDS_FROM, InvalidOid, value);
    if (strategy > 0 && strategy <= BTEqualStrategyNumber && !admits_ongoing)
        add_clue(search, is_start ? CLUE_STARTS_BY : CLUE_ENDS_BY, InvalidOid, value);
}

static void look_at_comparison(ClueSearch *search, const OpExpr *comparison, bool admits_ongoing)
{
    for (int i = 0; i < 2 && list_length(comparison->args) == 2; i++) {
        Node *side = list_nth(comparison->args, i);
        Node *value = list_nth(comparison->args, 1 - i);
        Oid operator= i == 0 ? comparison->opno : get_commutator(comparison->opno);
        if (!admits_ongoing && compares_keys(search, side, operator, comparison->inputcollid))
            add_clue(search, CLUE_KEY, exprType(side), value);
        else
            look_at_time(search, side, operator, value, admits_ongoing);
    }
}

/* For `finish > x OR finish IS NULL`. */
static void look_at_alternatives(ClueSearch *search, List *arms)
{
    for (int i = 0; i < 2 && list_length(arms) == 2; i++) {
        const NullTest *test = list_nth(arms, i);
        if (IsA(test, NullTest) && test->nulltesttype == IS_NULL &&
            is_finish(search, (Node *)test->arg) && is_opclause(list_nth(arms, 1 - i)))
            look_at_comparison(search, list_nth(arms, 1 - i), true);
    }
}

static void look_at(ClueSearch *search, Node *clause)
{
    RelationClause relation;
    const ScalarArrayOpExpr *list = (ScalarArrayOpExpr *)clause;
    if (relation_clause_parse(clause, &relation)) {
        for (int i = 0; i < 2; i++)
            if (is_column(search, relation.sides[i], 0, exprType(relation.sides[i])))
                add_clue(search, relation.certain ? CLUE_CERTAINLY : CLUE_POSSIBLY,
                         i == 0 ? relation.relations : allen_converse(relation.relations),
                         relation.sides[1 - i]);
    } else if (is_opclause(clause)) {
        look_at_comparison(search, (OpExpr *)clause, false);
    } else if (is_orclause(clause)) {
        look_at_alternatives(search, ((BoolExpr *)clause)->args);
    } else if (IsA(clause, ScalarArrayOpExpr) && list->useOr &&
               compares_keys(search, linitial(list->args), list->opno, list->inputcollid)) {
        add_clue(search, CLUE_KEYS, exprType(linitial(list->args)), lsecond(list->args));
    }
}

Clues clues_find(PlannerInfo *root, const RelOptInfo *result, List *restrictions)
{
    ClueSearch search = {root, result};
    ListCell *cell;
    foreach (cell, restrictions)
        look_at(&search, (Node *)lfirst_node(RestrictInfo, cell)->clause);
    return search.clues;
}

static bool member_is_key(PlannerInfo *root, RelOptInfo *result, EquivalenceClass *class,
                          EquivalenceMember *member, void *unused)
{
    return is_key(&(ClueSearch){root, result}, (Node *)member->em_expr);
}

List *clues_suppliers(PlannerInfo *root, RelOptInfo *result)
{
    List *restrictions =
        list_concat(generate_implied_equalities_for_column(root, result, member_is_key, NULL,
                                                           result->lateral_referencers),
                    result->joininfo);
    List *suppliers = NIL;
    ListCell *cell;
    foreach (cell, restrictions) {
        RestrictInfo *restriction = lfirst(cell);
        if (join_clause_is_movable_to(restriction, result) &&
            clues_find(root, result, list_make1(restriction)).values)
            suppliers = lappend(suppliers, bms_difference(bms_union(restriction->clause_relids,
                                                                    result->lateral_relids),
                                                          result->relids));
    }
    return suppliers;
}
