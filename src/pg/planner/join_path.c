#include "pg/planner/join_path.h"

#include "pg/join/join_node.h"

#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"

#include "pg/common/settings.h"
#include "pg/join/join_row.h"
#include "pg/planner/join_clauses.h"
#include "pg/planner/join_columns.h"

/* To store, sort and pass a row, in units of cpu_operator_cost. A radix sort has no logarithm. */
#define ROW_OPERATIONS 8

/* The parts of a path's custom_private. */
enum { PATH_COLUMNS, PATH_EXPRESSIONS, PATH_NUMBERS, PATH_AFTERWARDS };

static set_join_pathlist_hook_type next_hook;

static Plan *make_plan(PlannerInfo *root, RelOptInfo *join, CustomPath *path, List *output,
                       List *unused, List *children)
{
    List *columns = list_nth(path->custom_private, PATH_COLUMNS);
    CustomScan *scan = makeNode(CustomScan);
    ListCell *cell;
    foreach (cell, columns)
        scan->custom_scan_tlist =
            lappend(scan->custom_scan_tlist,
                    makeTargetEntry(lfirst(cell), foreach_current_index(cell) + 1, NULL, false));
    scan->scan.plan.targetlist = output;
    scan->scan.plan.qual =
        join_columns_apply(columns, list_nth(path->custom_private, PATH_AFTERWARDS));
    scan->custom_exprs =
        join_columns_apply(columns, list_nth(path->custom_private, PATH_EXPRESSIONS));
    scan->custom_private = list_nth(path->custom_private, PATH_NUMBERS);
    scan->custom_plans = children;
    scan->flags = path->flags;
    scan->methods = &sweep_join_methods;
    return &scan->scan.plan;
}

static Cost cost_of_input(PlannerInfo *root, const Path *input, const SidePlan *side)
{
    QualCost locating;
    cost_qual_eval(&locating, lcons(side->time, list_copy(side->keys)), root);
    double bytes = input->rows * (double)(sizeof(JoinRow) + MAXALIGN(input->pathtarget->width));
    return input->total_cost + locating.startup +
           input->rows * (locating.per_tuple +
                          (ROW_OPERATIONS + list_length(side->keys)) * cpu_operator_cost) +
           (bytes > work_mem * 1024.0 ? 2 * seq_page_cost * bytes / BLCKSZ : 0);
}

static void set_costs(PlannerInfo *root, CustomPath *custom, const JoinPlan *plan,
                      const JoinClauses *clauses, const JoinPathExtraData *extra)
{
    Path *path = &custom->path;
    Path *outer = linitial(custom->custom_paths);
    Path *inner = lsecond(custom->custom_paths);
    double pairs = outer->rows * inner->rows *
                   share_of_pairs(root, (RelOptInfo *[]){outer->parent, inner->parent},
                                  list_concat_copy(clauses->conditions, clauses->implied));
    /* These stop at the first partner, which the planner expects as early as this. */
    if (plan->type == JOIN_SEMI || plan->type == JOIN_ANTI)
        pairs *= 2 / (extra->semifactors.match_count + 1);

    QualCost of_pair;
    QualCost of_row;
    cost_qual_eval(&of_pair, list_concat_copy(clauses->conditions, clauses->filters), root);
    cost_qual_eval(&of_row, clauses->afterwards, root);
    path->startup_cost = cost_of_input(root, outer, &plan->sides[OUTER_SIDE]) +
                         cost_of_input(root, inner, &plan->sides[INNER_SIDE]) + of_pair.startup +
                         of_row.startup + path->pathtarget->cost.startup;
    path->total_cost =
        path->startup_cost + pairs * (cpu_operator_cost + of_pair.per_tuple) +
        path->rows * (cpu_tuple_cost + of_row.per_tuple + path->pathtarget->cost.per_tuple);
    PATH_INHERIT_DISABLED(path, outer, inner);
}

/* With those that are constant, for which an ordinary join has a node above it. */
static List *bare_clauses(List *restrictions)
{
    List *clauses = NIL;
    ListCell *cell;
    foreach (cell, restrictions)
        clauses = lappend(clauses, lfirst_node(RestrictInfo, cell)->clause);
    return clauses;
}

static void consider_sweep(PlannerInfo *root, RelOptInfo *join, RelOptInfo *inputs[SIDE_COUNT],
                           JoinType type, JoinPathExtraData *extra)
{
    static const CustomPathMethods methods = {.CustomName = SWEEP_JOIN_NAME,
                                              .PlanCustomPath = make_plan};
    JoinPlan plan = {.type = type};
    JoinClauses clauses;
    if (!join_clauses_sort(root, join, inputs, extra->restrictlist, &plan, &clauses))
        return;

    /* These need rows from elsewhere only for lateral references, and then the join must too. */
    Path *outer = inputs[OUTER_SIDE]->cheapest_total_path;
    Path *inner = inputs[INNER_SIDE]->cheapest_total_path;
    Relids required = bms_union(PATH_REQ_OUTER(outer), PATH_REQ_OUTER(inner));
    /* A partitionwise join above would have to translate the parameters for each partition. */
    if (!bms_equal(required, join->lateral_relids) ||
        (!bms_is_empty(required) && enable_partitionwise_join))
        return;
    List *columns;
    if (!join_columns_list(list_make2(outer, inner), join->reltarget->exprs, &columns))
        return;
    List *restrictions = extra->restrictlist;
    ParamPathInfo *parameters =
        get_joinrel_parampathinfo(root, join, outer, inner, extra->sjinfo, required, &restrictions);
    if (parameters)
        join_clauses_sort(root, join, inputs, restrictions, &plan, &clauses);

    List *expressions;
    List *numbers;
    plan.conditions = bare_clauses(clauses.conditions);
    plan.rechecks = bare_clauses(clauses.rechecks);
    plan.filters = bare_clauses(clauses.filters);
    join_plan_encode(&plan, &expressions, &numbers);

    CustomPath *custom = makeNode(CustomPath);
    custom->path.pathtype = T_CustomScan;
    custom->path.parent = join;
    custom->path.pathtarget = join->reltarget;
    custom->path.param_info = parameters;
    custom->path.parallel_safe =
        join->consider_parallel && outer->parallel_safe && inner->parallel_safe;
    custom->path.rows = parameters ? parameters->ppi_rows : join->rows;
    custom->flags = CUSTOMPATH_SUPPORT_PROJECTION;
    custom->custom_paths = list_make2(outer, inner);
    custom->custom_private =
        list_make4(columns, expressions, numbers, bare_clauses(clauses.afterwards));
    custom->methods = &methods;
    set_costs(root, custom, &plan, &clauses, extra);
    add_path(join, &custom->path);
}

/*
 * TimescaleDB looks for one of the three built-in joins above the table that a statement changes.
 * If it finds none, it deletes whole compressed batches by the scan's own conditions.
 */
static bool has_target_table(const PlannerInfo *root, const RelOptInfo *join)
{
    return bms_overlap(join->relids, root->all_result_relids);
}

/* A right join also comes here as a left one. */
static void add_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer,
                           RelOptInfo *inner, JoinType type, JoinPathExtraData *extra)
{
    if (next_hook)
        next_hook(root, join, outer, inner, type, extra);
    if (setting_enable_plan_nodes && !has_target_table(root, join) &&
        (type == JOIN_INNER || type == JOIN_LEFT || type == JOIN_SEMI || type == JOIN_ANTI))
        consider_sweep(root, join, (RelOptInfo *[]){outer, inner}, type, extra);
}

void join_path_install(void)
{
    RegisterCustomScanMethods(&sweep_join_methods);
    next_hook = set_join_pathlist_hook;
    set_join_pathlist_hook = add_join_paths;
}
