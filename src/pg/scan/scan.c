#include "pg/scan/scan.h"

#include "access/relation.h"
#include "access/tableam.h"
#include "catalog/pg_proc.h"
#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/catalog/sql_text.h"
#include "pg/catalog/trust.h"
#include "pg/scan/citus_scan.h"
#include "pg/scan/pruning.h"
#include "pg/scan/unpivot.h"

/* The executor takes longer over a filter than the extractor does, so it must drop most rows. */
#define PUSHDOWN_SELECTIVITY 0.25
#define CHEAP_FRACTION 0.5
#define SCAN_TEXT "predrel source scan"

/* A scan that returns a table's columns as they are needs no projection. */
static List *physical_columns(Oid oid)
{
    Relation relation = relation_open(oid, NoLock);
    TupleDesc description = RelationGetDescr(relation);
    bool is_plain = relation->rd_rel->relkind == RELKIND_RELATION ||
                    relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
    List *columns = NIL;
    for (int i = 0; i < description->natts && is_plain; i++) {
        Form_pg_attribute column = TupleDescAttr(description, i);
        is_plain = !column->attisdropped && !column->atthasmissing &&
                   (!column->attgenerated || column->attgenerated == ATTRIBUTE_GENERATED_STORED);
        columns = lappend(columns, makeVar(1, column->attnum, column->atttypid, column->atttypmod,
                                           column->attcollation, 0));
    }
    relation_close(relation, NoLock);
    return is_plain ? columns : NIL;
}

static Node *column_for(SourceScan *scan, Node *expression)
{
    int position = 0;
    while (position < list_length(scan->columns) &&
           !equal(list_nth(scan->columns, position), expression))
        position++;
    if (position == list_length(scan->columns))
        scan->columns = lappend(scan->columns, expression);
    return (Node *)makeVar(1, (AttrNumber)(position + 1), exprType(expression),
                           exprTypmod(expression), exprCollation(expression), 0);
}

static Node *use_columns(Node *node, void *scan)
{
    return node && IsA(node, Var) ? column_for(scan, node)
                                  : expression_tree_mutator(node, use_columns, scan);
}

static void choose_columns(SourceScan *scan, const Binding *binding)
{
    scan->expressions = NEW_ARRAY(Expressions, spec_process_count(binding->spec));
    FOR_SLOTS (process, scan->processes) {
        Node *filter = binding->expressions[process][ROLE_FILTER];
        for (Role role = 0; role < ROLE_COUNT; role++) {
            Node *expression = binding->expressions[process][role];
            /* Only the executor can run a subquery. */
            if (checkExprHasSubLink(expression))
                scan->expressions[process][role] = column_for(
                    scan, filter && role != ROLE_FILTER ? sql_only_where(filter, expression)
                                                        : expression);
            else
                scan->expressions[process][role] = use_columns(expression, scan);
        }
    }
}

static PlannedStmt *make_plan(SourceScan *scan, Node *condition)
{
    Query *query = linitial(QueryRewrite(source_query(scan->source, scan->columns, condition)));
    trust_check_query(query);
    scan->is_parallel_safe = max_parallel_hazard(query) == PROPARALLEL_SAFE;
    return pg_plan_query(query, SCAN_TEXT, 0, NULL);
}

bool plan_is_all_local(const PlannedStmt *plan)
{
    ListCell *cell;
    foreach (cell, plan->rtable)
        if (lfirst_node(RangeTblEntry, cell)->relkind == RELKIND_FOREIGN_TABLE)
            return false;
    return !plan_reads_citus(plan);
}

static bool has_view_or_policy(const PlannedStmt *plan)
{
    ListCell *cell;
    foreach (cell, plan->rtable) {
        const RangeTblEntry *entry = lfirst(cell);
        if (entry->relkind == RELKIND_VIEW ||
            (entry->rtekind == RTE_RELATION &&
             check_enable_rls(entry->relid, InvalidOid, true) == RLS_ENABLED))
            return true;
    }
    return false;
}

static bool has_temporary_table(const PlannedStmt *plan)
{
    ListCell *cell;
    foreach (cell, plan->rtable) {
        const RangeTblEntry *entry = lfirst(cell);
        if (entry->rtekind == RTE_RELATION &&
            get_rel_persistence(entry->relid) == RELPERSISTENCE_TEMP)
            return true;
    }
    return false;
}

/* As for a branch of a UNION. */
static bool only_passes_columns_on(const SubqueryScan *scan)
{
    ListCell *cell;
    foreach (cell, scan->scan.plan.targetlist)
        if (!IsA(lfirst_node(TargetEntry, cell)->expr, Var))
            return false;
    return scan->scan.plan.qual == NIL;
}

static bool only_reads_columns(const Plan *plan)
{
    ListCell *cell;
    if (IsA(plan, Append)) {
        foreach (cell, ((const Append *)plan)->appendplans)
            if (!only_reads_columns(lfirst(cell)))
                return false;
        return true;
    }
    if (reads_more_than_columns((Node *)plan->targetlist) ||
        reads_more_than_columns((Node *)plan->qual))
        return false;
    const SubqueryScan *subquery = (const SubqueryScan *)plan;
    return IsA(plan, SeqScan) || (IsA(plan, SubqueryScan) && only_passes_columns_on(subquery) &&
                                  only_reads_columns(subquery->subplan));
}

/* TimescaleDB reads a compressed chunk with such a node, which unpacks each column that is asked
 * for. */
static bool has_custom_scan(const Plan *plan)
{
    ListCell *cell;
    foreach (cell, IsA(plan, Append) ? ((const Append *)plan)->appendplans : NIL)
        if (has_custom_scan(lfirst(cell)))
            return true;
    return IsA(plan, CustomScan);
}

/*
 * The rows of some keys lie in pages that a scan of all keys would visit too, in the same order. At
 * the price of random access, the planner would rather read all keys than use (key, stamp).
 */
static PlannedStmt *make_filtered_plan(SourceScan *scan, Node *condition,
                                       const Selection *selection)
{
    const int level = NewGUCNestLevel();
    if (selection->keys && random_page_cost > seq_page_cost)
        setting_override("random_page_cost", psprintf("%g", seq_page_cost));
    PlannedStmt *plan = make_plan(scan, condition);
    AtEOXact_GUC(true, level);
    return plan;
}

/* Whatever a worker drops need not travel. `scan->plan` has `planned` as its condition. */
static void push_to_citus(SourceScan *scan, Node *planned, Node *wanted)
{
    scan->condition = condition_for_citus(wanted);
    scan->is_cheap = scan->condition != NULL;
    if (!equal(scan->condition, planned))
        scan->plan = make_plan(scan, scan->condition);
}

/* A query of predrel.match is read as it is, unless that would make more rows travel. */
static void choose_query_plan(SourceScan *scan, const Binding *binding, const Selection *selection)
{
    scan->plan = make_plan(scan, NULL);
    if (plan_reads_citus(scan->plan))
        push_to_citus(scan, NULL, selection_condition(selection, binding, scan->source));
}

static void choose_plan(SourceScan *scan, Node *condition, const Selection *selection)
{
    PlannedStmt *filtered = condition ? make_filtered_plan(scan, condition, selection) : NULL;
    if (filtered && plan_reads_citus(filtered)) {
        scan->plan = filtered;
        push_to_citus(scan, condition, condition);
        return;
    }
    /* To plan the whole for comparison would lock the other partitions or chunks. */
    if (filtered && selection_is_partial(selection) && plan_prunes_children(filtered)) {
        scan->plan = filtered;
        scan->condition = condition;
        scan->is_cheap = true;
        return;
    }
    scan->plan = make_plan(scan, NULL);
    if (!filtered)
        return;
    const Plan *whole = scan->plan->planTree;
    scan->is_cheap = !plan_is_all_local(scan->plan) || !enable_seqscan ||
                     filtered->planTree->total_cost < CHEAP_FRACTION * whole->total_cost;
    if (scan->is_cheap || filtered->planTree->plan_rows < PUSHDOWN_SELECTIVITY * whole->plan_rows) {
        scan->plan = filtered;
        scan->condition = condition;
    }
}

SourceScan *source_scan_plan(const Binding *binding, const Source *source,
                             const Selection *selection)
{
    SourceScan *scan = NEW(SourceScan);
    scan->source = source;
    scan->processes = source->processes & selection->processes;
    choose_columns(scan, binding);
    if (binding->spec->query)
        choose_query_plan(scan, binding, selection);
    else
        choose_plan(scan, selection_condition(selection, binding, source), selection);
    unpivot_remove(binding->spec, scan->processes, scan->plan, scan->expressions);
    const Plan *top = scan->plan->planTree;
    const bool is_plain = scan->plan->subplans == NIL && !has_view_or_policy(scan->plan);
    scan->is_direct = is_plain && only_reads_columns(top);
    scan->is_mixed =
        is_plain && IsA(top, Append) && has_custom_scan(top) && plan_is_all_local(scan->plan);
    if (scan->is_direct)
        scan->plan->jitFlags = PGJIT_NONE;
    scan->only_filters = !binding->spec->query && !selection_is_partial(selection);

    /* Unused columns cost nothing in a local heap scan, but much in an index-only or remote one. */
    List *physical = OidIsValid(source->relation) && !scan->is_direct && !scan->is_cheap &&
                             !has_custom_scan(top) && plan_is_all_local(scan->plan)
                         ? physical_columns(source->relation)
                         : NIL;
    if (physical != NIL && list_difference(scan->columns, physical) == NIL) {
        scan->columns = physical;
        choose_columns(scan, binding);
        scan->plan = make_plan(scan, scan->condition);
    }
    /* Each worker would run a subquery for itself, and a query's could give each another answer. */
    scan->is_parallel_safe &= plan_is_all_local(scan->plan) && !has_temporary_table(scan->plan) &&
                              (!binding->spec->query || scan->plan->subplans == NIL);
    FOR_SLOTS (process, scan->processes)
        for (Role role = 0; role < ROLE_COUNT; role++)
            scan->is_parallel_safe &= expression_is_parallel_safe(scan->expressions[process][role]);
    return scan;
}

QueryDesc *source_scan_start(const SourceScan *scan)
{
    QueryDesc *query = CreateQueryDesc(scan->plan, SCAN_TEXT, GetActiveSnapshot(), InvalidSnapshot,
                                       None_Receiver, NULL, NULL, 0);
    ExecutorStart(query, EXEC_FLAG_SKIP_TRIGGERS);
    return query;
}

ScanState *table_scan_of(PlanState *table)
{
    while (IsA(table, SubqueryScanState))
        table = ((SubqueryScanState *)table)->subplan;
    return IsA(table, SeqScanState) ? (ScanState *)table : NULL;
}

static bool collect_tables(PlanState *node, List **tables)
{
    const ScanState *scan = table_scan_of(node);
    if (scan) {
        *tables = lappend(*tables, node);
        return scan->ss_currentRelation->rd_tableam == GetHeapamTableAmRoutine();
    }
    if (!IsA(node, AppendState))
        return false;
    const AppendState *append = (AppendState *)node;
    for (int i = 0; i < append->as_nplans; i++)
        if (!collect_tables(append->appendplans[i], tables))
            return false;
    return true;
}

bool part_is_direct(PlanState *part)
{
    List *tables = NIL;
    return table_scan_of(part) && only_reads_columns(part->plan) && collect_tables(part, &tables);
}

List *source_scan_tables(const QueryDesc *query)
{
    List *tables = NIL;
    return collect_tables(query->planstate, &tables) ? tables : NIL;
}

void source_scan_end(QueryDesc *query)
{
    ExecutorFinish(query);
    ExecutorEnd(query);
    FreeQueryDesc(query);
}

static void start_receiving(DestReceiver *self, int operation, TupleDesc description)
{
}
static void stop_receiving(DestReceiver *self)
{
}

DestReceiver receiver_for(bool (*receive)(TupleTableSlot *slot, DestReceiver *self))
{
    /* SPI takes DestNone to mean that the rows are not wanted. */
    return (DestReceiver){receive, start_receiving, stop_receiving, stop_receiving, DestTuplestore};
}
