#include "pg/planner/timestamp_index.h"

#include "pg/planner/selectivity.h"

#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "utils/index_selfuncs.h"

#include "pg/common/settings.h"

static get_relation_info_hook_type next_hook;
static create_upper_paths_hook_type next_upper_hook;

static bool is_ordered_by_time(const IndexOptInfo *index, int column)
{
    return (index->relam == BTREE_AM_OID || index->relam == BRIN_AM_OID) &&
           index->opcintype[column] == TIMESTAMPTZOID;
}

/*
 * The indexes and bounds of a parent's children are not known yet. The range table cannot tell a
 * parent, since TimescaleDB's hook, which may have run first, hides a hypertable's children there.
 */
static bool bounds_can_help(PlannerInfo *root, RelOptInfo *table, Node *timestamp)
{
    if (!timestamp || !bms_equal(pull_varnos(root, timestamp), table->relids))
        return false;
    ListCell *cell;
    foreach (cell, table->indexlist) {
        IndexOptInfo *index = lfirst(cell);
        for (int column = 0; column < index->nkeycolumns; column++)
            if (is_ordered_by_time(index, column) &&
                match_index_to_operand(timestamp, column, index))
                return true;
    }
    return has_subclass(root->simple_rte_array[table->relid]->relid);
}

static List *bounds_for(PlannerInfo *root, RelOptInfo *table, List *conditions)
{
    List *bounds = NIL;
    ListCell *cell;
    foreach (cell, conditions) {
        RelationClause clause;
        if (!relation_clause_parse(lfirst(cell), &clause))
            continue;
        for (int side = 0; side < 2; side++)
            if (bounds_can_help(root, table, timestamp_under(clause.sides[side])) &&
                !bms_is_member(table->relid, pull_varnos(root, clause.sides[1 - side])))
                bounds = list_concat(bounds, implied_bounds(&clause, side));
    }
    return bounds;
}

/* At this stage each WHERE and ON is a list, which the planner has yet to hand out to the tables.
 */
static void add_bounds(PlannerInfo *root, RelOptInfo *table, Node *from)
{
    if (IsA(from, RangeTblRef))
        return;
    check_stack_depth();
    JoinExpr *join = IsA(from, JoinExpr) ? (JoinExpr *)from : NULL;
    Node **conditions = join ? &join->quals : &castNode(FromExpr, from)->quals;
    List *parts = join ? list_make2(join->larg, join->rarg) : ((FromExpr *)from)->fromlist;
    List *bounds = bounds_for(root, table, castNode(List, *conditions));
    if (bounds)
        *conditions = (Node *)list_concat_unique(list_copy((List *)*conditions), bounds);
    ListCell *cell;
    foreach (cell, parts)
        add_bounds(root, table, lfirst(cell));
}

/* A comparison with a constant, which the planner takes to pass that share of the rows. */
static IndexClause *stand_in(PlannerInfo *root, const IndexClause *bound, Selectivity share)
{
    OpExpr *comparison = (OpExpr *)copyObject(bound->rinfo->clause);
    lsecond(comparison->args) = makeConst(TIMESTAMPTZOID, -1, InvalidOid, sizeof(TimestampTz),
                                          TimestampTzGetDatum(0), false, FLOAT8PASSBYVAL);
    IndexClause *clause = makeNode(IndexClause);
    clause->rinfo = make_simple_restrictinfo(root, &comparison->xpr);
    clause->rinfo->norm_selec = share;
    clause->indexquals = list_make1(clause->rinfo);
    clause->indexcol = bound->indexcol;
    return clause;
}

/* Replaces the bounds that `clause` implies by one stand-in. */
static List *with_stand_in(PlannerInfo *root, List *index_clauses, const RelationClause *clause)
{
    List *bounds = all_implied_bounds(clause);
    List *result = NIL;
    bool is_replaced = false;
    ListCell *cell;
    foreach (cell, index_clauses) {
        IndexClause *given = lfirst(cell);
        if (!list_member(bounds, given->rinfo->clause) ||
            linitial(given->indexquals) != given->rinfo) {
            result = lappend(result, given);
        } else if (!is_replaced) {
            result = lappend(result, stand_in(root, given, pair_selectivity(root, clause)));
            is_replaced = true;
        }
    }
    return result;
}

/*
 * The planner expects a bound from another table to pass a third of the rows, and so would never
 * probe an index for a few short periods. The access method is asked about stand-ins instead.
 */
static void estimate_index_scan(PlannerInfo *root, IndexPath *path, double loops, Cost *startup,
                                Cost *total, Selectivity *selectivity, double *correlation,
                                double *pages)
{
    IndexPath copy = *path;
    List *joining = path->path.param_info ? path->indexinfo->rel->joininfo : NIL;
    ListCell *cell;
    foreach (cell, joining) {
        RelationClause clause;
        if (relation_clause_parse((Node *)lfirst_node(RestrictInfo, cell)->clause, &clause))
            copy.indexclauses = with_stand_in(root, copy.indexclauses, &clause);
    }
    (path->indexinfo->relam == BTREE_AM_OID ? btcostestimate : brincostestimate)(
        root, &copy, loops, startup, total, selectivity, correlation, pages);
}

static void prepare_table(PlannerInfo *root, Oid relation, bool is_parent, RelOptInfo *table)
{
    if (next_hook)
        next_hook(root, relation, is_parent, table);
    if (!setting_enable_plan_nodes)
        return;
    if (table->reloptkind == RELOPT_BASEREL && root->parse->jointree)
        add_bounds(root, table, (Node *)root->parse->jointree);
    ListCell *cell;
    foreach (cell, table->indexlist) {
        IndexOptInfo *index = lfirst(cell);
        for (int column = 0; column < index->nkeycolumns; column++)
            if (is_ordered_by_time(index, column) && (index->amcostestimate == btcostestimate ||
                                                      index->amcostestimate == brincostestimate))
                index->amcostestimate = estimate_index_scan;
    }
}

static bool is_in_force(const Expr *bound, List *restrictions)
{
    ListCell *cell;
    foreach (cell, restrictions)
        if (equal(lfirst_node(RestrictInfo, cell)->clause, bound))
            return true;
    return false;
}

/* A row that has passed the lower bound nearly always needs only a comparison with the upper one.
 */
static RestrictInfo *with_shortcut(RestrictInfo *restriction, List *restrictions)
{
    RelationClause clause;
    if (!relation_clause_parse((Node *)restriction->clause, &clause))
        return restriction;
    for (int side = 0; side < 2; side++) {
        List *bounds = sufficient_bounds(&clause, side);
        if (bounds && is_in_force(linitial(bounds), restrictions)) {
            RestrictInfo *copy = makeNode(RestrictInfo);
            *copy = *restriction;
            copy->clause = make_orclause(list_make2(lsecond(bounds), restriction->clause));
            return copy;
        }
    }
    return restriction;
}

/* For the scans that a nested loop repeats. It waits until the joins are chosen, to sway none. */
static void shorten_filters(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
                            RelOptInfo *output, void *extra)
{
    if (next_upper_hook)
        next_upper_hook(root, stage, input, output, extra);
    if (!setting_enable_plan_nodes || stage != UPPERREL_FINAL)
        return;
    for (int index = 1; index < root->simple_rel_array_size; index++) {
        const RelOptInfo *table = root->simple_rel_array[index];
        ListCell *use;
        foreach (use, table && table->indexlist ? table->ppilist : NIL) {
            ParamPathInfo *parameters = lfirst(use);
            List *shortened = NIL;
            ListCell *cell;
            foreach (cell, parameters->ppi_clauses)
                shortened =
                    lappend(shortened, with_shortcut(lfirst(cell), parameters->ppi_clauses));
            parameters->ppi_clauses = shortened;
        }
    }
}

void timestamp_index_install(void)
{
    next_hook = get_relation_info_hook;
    get_relation_info_hook = prepare_table;
    next_upper_hook = create_upper_paths_hook;
    create_upper_paths_hook = shorten_filters;
}
