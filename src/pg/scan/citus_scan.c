#include "pg/scan/citus_scan.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/common/host.h"

static Oid citus_catalog(const char *name)
{
    return get_relname_relid(name, PG_CATALOG_NAMESPACE);
}

/* Whether the catalog has a row that begins with these numbers. */
static bool catalog_lists(Oid catalog, const char *index, int count, const Oid *numbers)
{
    ScanKeyData keys[2];
    ASSERT(count <= (int)lengthof(keys));
    for (int i = 0; i < count; i++)
        ScanKeyInit(&keys[i], (AttrNumber)(i + 1), BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(numbers[i]));
    const Oid by = citus_catalog(index);
    Relation rows = table_open(catalog, AccessShareLock);
    SysScanDesc scan = systable_beginscan(rows, by, OidIsValid(by), NULL, count, keys);
    const bool is_listed = HeapTupleIsValid(systable_getnext(scan));
    systable_endscan(scan);
    table_close(rows, AccessShareLock);
    return is_listed;
}

bool plan_reads_citus(const PlannedStmt *plan)
{
    const Oid tables = citus_catalog("pg_dist_partition");
    ListCell *cell;
    foreach (cell, OidIsValid(tables) ? plan->rtable : NIL) {
        const RangeTblEntry *entry = lfirst(cell);
        if (entry->rtekind == RTE_RELATION &&
            catalog_lists(tables, "pg_dist_partition_logical_relid_index", 1, &entry->relid))
            return true;
    }
    return false;
}

static bool workers_may_lack(Oid function, void *unused)
{
    const Oid objects = citus_catalog("pg_dist_object");
    if (function < FirstNormalObjectId)
        return false;
    const Oid extension = getExtensionOfObject(ProcedureRelationId, function);
    return !OidIsValid(objects) ||
           !catalog_lists(objects, "pg_dist_object_pkey", 2,
                          OidIsValid(extension) ? (Oid[]){ExtensionRelationId, extension}
                                                : (Oid[]){ProcedureRelationId, function});
}

static bool needs_coordinator(Node *node, void *unused)
{
    return node && (IsA(node, SubLink) || check_functions_in_node(node, workers_may_lack, NULL) ||
                    expression_tree_walker(node, needs_coordinator, NULL));
}

/* So that `at > now() - '1 day'` can go, with the value that it has here. */
static Node *with_stable_parts_evaluated(Node *test)
{
    PlannerInfo *planner = makeNode(PlannerInfo);
    planner->glob = makeNode(PlannerGlobal);
    planner->parse = makeNode(Query);
    return estimate_expression_value(planner, test);
}

Node *condition_for_citus(Node *condition)
{
    List *parts = NIL;
    ListCell *cell;
    check_stack_depth();
    if (!is_andclause(condition) && !is_orclause(condition)) {
        if (condition && contain_mutable_functions(condition) && !checkExprHasSubLink(condition))
            condition = with_stable_parts_evaluated(condition);
        return needs_coordinator(condition, NULL) || contain_mutable_functions(condition)
                   ? NULL
                   : condition;
    }
    foreach (cell, ((BoolExpr *)condition)->args) {
        Node *part = condition_for_citus(lfirst(cell));
        if (part)
            parts = lappend(parts, part);
        else if (is_orclause(condition))
            return NULL;
    }
    return list_length(parts) > 1 ? (Node *)makeBoolExpr(((BoolExpr *)condition)->boolop, parts, -1)
           : parts                ? linitial(parts)
                                  : NULL;
}
