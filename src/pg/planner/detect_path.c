#include "pg/planner/detect_path.h"

#include "pg/planner/detect_node.h"

#include "access/sysattr.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "pg/common/settings.h"
#include "pg/planner/clues.h"
#include "pg/types/datums.h"

/* A scan with a join's clues is taken to cost this share of a whole one, as few rows supply them.
 */
#define NARROWED_COST 0.1

static set_rel_pathlist_hook_type next_hook;

/* Being called is all that it is for: that loads the library before paths are made. */
SQL_FUNCTION(detect_support)
{
    PG_RETURN_POINTER(NULL);
}

/* Its place in detect_functions, or -1. One that has been altered to do more must be called. */
static int find_function(Oid oid)
{
    HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(oid));
    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for function %u", oid);
    const FormData_pg_proc *function = (Form_pg_proc)GETSTRUCT(tuple);
    int found = -1;
    if (function->prolang == ClanguageId && !function->prosecdef && !function->proisstrict &&
        heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL) &&
        function->pronamespace == get_namespace_oid("predrel", true)) {
        bool is_null;
        const char *symbol =
            TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &is_null));
        for (int i = 0; i < DETECT_FUNCTION_COUNT; i++)
            found = strcmp(symbol, detect_functions[i].symbol) == 0 ? i : found;
    }
    ReleaseSysCache(tuple);
    return found;
}

static FuncExpr *only_call(const RangeTblEntry *entry)
{
    if (entry->rtekind != RTE_FUNCTION || entry->funcordinality ||
        list_length(entry->functions) != 1)
        return NULL;
    Node *call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
    return IsA(call, FuncExpr) ? (FuncExpr *)call : NULL;
}

/* False if a LIMIT, a cursor or an EXISTS may stop before the last row. */
static bool wants_all_rows(const PlannerInfo *root)
{
    const Query *query = root->parse;
    return root->tuple_fraction <= 0 || query->hasAggs || query->groupClause || query->sortClause;
}

static Plan *make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
                       List *clauses, List *children)
{
    CustomScan *scan = makeNode(CustomScan);
    scan->scan.plan.targetlist = targets;
    scan->scan.plan.qual = extract_actual_clauses(clauses, false);
    scan->flags = path->flags;
    List *items = linitial(path->custom_private);
    const Clues clues = clues_find(
        root, rel,
        detect_functions[intVal(list_nth(items, DETECT_FUNCTION))].takes_clues ? clauses : NIL);
    scan->custom_exprs = list_make2(only_call(root->simple_rte_array[rel->relid]), clues.values);
    scan->custom_private = list_concat_copy(items, list_make2(clues.kinds, clues.details));
    scan->custom_scan_tlist = lsecond(path->custom_private);
    scan->methods = &detect_node_methods;
    return &scan->scan.plan;
}

static const CustomPathMethods path_methods = {"predrel detect", make_plan};

/* False if the query reads the whole row as one value. */
static bool list_columns(const RelOptInfo *rel, const FuncExpr *call, List **targets)
{
    TupleDesc result = get_expr_result_tupdesc((Node *)call, false);
    Bitmapset *read = NULL;
    ListCell *cell;
    pull_varattnos((Node *)rel->reltarget->exprs, rel->relid, &read);
    foreach (cell, rel->baserestrictinfo)
        pull_varattnos((Node *)lfirst_node(RestrictInfo, cell)->clause, rel->relid, &read);
    for (int member = -1; (member = bms_next_member(read, member)) >= 0;) {
        const AttrNumber number = (AttrNumber)(member + FirstLowInvalidHeapAttributeNumber);
        if (number <= 0)
            return false;
        const FormData_pg_attribute *column = TupleDescAttr(result, number - 1);
        Var *value = makeVar((int)rel->relid, number, column->atttypid, column->atttypmod,
                             column->attcollation, 0);
        *targets = lappend(
            *targets,
            makeTargetEntry((Expr *)value, (AttrNumber)(list_length(*targets) + 1), NULL, false));
    }
    return true;
}

/* For nested loops whose outer rows say which keys or times are wanted. */
static void add_narrowed_paths(PlannerInfo *root, RelOptInfo *rel, CustomPath whole)
{
    List *suppliers = clues_suppliers(root, rel);
    ListCell *cell;
    foreach (cell, suppliers) {
        CustomPath *path = makeNode(CustomPath);
        *path = whole;
        path->path.param_info = get_baserel_parampathinfo(root, rel, lfirst(cell));
        path->path.rows = path->path.param_info->ppi_rows;
        path->path.total_cost = whole.path.startup_cost +
                                (whole.path.total_cost - whole.path.startup_cost) * NARROWED_COST;
        add_path(rel, &path->path);
    }
}

/* It keeps the function scan's costs, so that the rest of the plan stays as it would be. */
static void replace_function_scan(PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry)
{
    const FuncExpr *call = only_call(entry);
    const int function = call ? find_function(call->funcid) : -1;
    List *columns = NIL;
    CustomPath *whole = NULL;
    ListCell *cell;
    /* To recheck a locked row, the executor would need a scan of a relation. */
    if (function < 0 || root->rowMarks != NIL || !list_columns(rel, call, &columns))
        return;
    foreach (cell, rel->pathlist) {
        if (((Path *)lfirst(cell))->pathtype != T_FunctionScan)
            continue;
        CustomPath *path = makeNode(CustomPath);
        path->path = *(Path *)lfirst(cell);
        path->path.type = T_CustomPath;
        path->path.pathtype = T_CustomScan;
        path->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
        path->custom_private = list_make2(
            list_make2(makeInteger(function), makeInteger(wants_all_rows(root))), columns);
        path->methods = &path_methods;
        lfirst(cell) = whole = path;
    }
    if (whole && detect_functions[function].takes_clues && rel->reloptkind == RELOPT_BASEREL)
        add_narrowed_paths(root, rel, *whole);
}

static void add_paths(PlannerInfo *root, RelOptInfo *rel, Index index, RangeTblEntry *entry)
{
    if (next_hook)
        next_hook(root, rel, index, entry);
    if (setting_enable_plan_nodes)
        replace_function_scan(root, rel, entry);
}

void detect_path_install(void)
{
    RegisterCustomScanMethods(&detect_node_methods);
    next_hook = set_rel_pathlist_hook;
    set_rel_pathlist_hook = add_paths;
}
