#include "pg/join/join_node.h"

#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

#include "pg/join/join_side.h"
#include "pg/join/sweep.h"
#include "pg/types/relation_test.h"

typedef enum Phase { PHASE_START, PHASE_NEXT_OUTER, PHASE_PARTNERS, PHASE_DONE } Phase;

typedef struct SweepJoin {
    CustomScanState node;
    JoinPlan plan;
    ExprState *rechecks;
    ExprState *filters;
    JoinSide sides[SIDE_COUNT];
    Sweep sweep;
    Phase phase;
    const JoinRow *outer_row;
    bool has_partner;   /* the current outer row */
    uint64 most_memory; /* in any scan that has ended */
    uint64 most_disk;
} SweepJoin;

static void begin_join(CustomScanState *node, EState *estate, int flags)
{
    SweepJoin *join = (SweepJoin *)node;
    PlanState *state = &node->ss.ps;
    CustomScan *scan = (CustomScan *)state->plan;
    join->plan = join_plan_decode(scan->custom_exprs, scan->custom_private);
    join->rechecks = ExecInitQual(join->plan.rechecks, state);
    join->filters = ExecInitQual(join->plan.filters, state);
    join->sweep = sweep_create((size_t)work_mem * 1024);

    List *later = list_make4(join->plan.rechecks, join->plan.filters, scan->scan.plan.qual,
                             scan->scan.plan.targetlist);
    flags &= ~(EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD | EXEC_FLAG_MARK);
    for (int i = 0, column = 0; i < SIDE_COUNT; column += join->sides[i++].input.width) {
        PlanState *child = ExecInitNode(list_nth(scan->custom_plans, i), estate, flags);
        node->custom_ps = lappend(node->custom_ps, child);
        join->sides[i] = join_side_create(&node->ss, &join->plan.sides[i], child, column, later);
    }
    join->sides[OUTER_SIDE].keeps_loners = IS_OUTER_JOIN(join->plan.type);

    /* The scan slot changes in place, so it is never handed to a parent, which might change it. */
    if (!state->ps_ProjInfo)
        ExecAssignProjectionInfo(state, NULL);
    state->ps_ExprContext->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
}

static Phase start_scan(SweepJoin *join)
{
    JoinSide *outer = &join->sides[OUTER_SIDE];
    JoinSide *inner = &join->sides[INNER_SIDE];
    ExecStoreAllNullTuple(join->node.ss.ss_ScanTupleSlot);
    join_side_start(outer);
    if (sorter_is_empty(outer->rows))
        return PHASE_DONE;
    join_side_start(inner);
    sweep_start(&join->sweep, inner->rows);
    return PHASE_NEXT_OUTER;
}

static inline bool passes(SweepJoin *join, ExprState *test)
{
    return ExecQual(test, join->node.ss.ps.ps_ExprContext);
}

static inline void forget_results(SweepJoin *join)
{
    ExprContext *context = join->node.ss.ps.ps_ExprContext;
    if (!context->ecxt_per_tuple_memory->isReset)
        ResetExprContext(context);
}

static inline bool times_relate(const JoinPlan *plan, const JoinRow *outer, const JoinRow *inner)
{
    if (!outer->has_time && !inner->has_time)
        return plan->relations & allen_relate_exact(outer->extent.first, outer->extent.last,
                                                    inner->extent.first, inner->extent.last);
    if (plan->kind == TEST_RANGES) {
        RangeEdges edges[] = {join_row_edges(outer), join_row_edges(inner)};
        return edges_relate(&edges[0], plan->relations, &edges[1]);
    }
    Span span = join_row_span(outer);
    return relation_test_passes(
        &(RelationTest){join_row_span(inner), plan->relations, plan->kind == TEST_CERTAIN}, &span);
}

/* Puts the next partner of the outer row into the scan slot. */
static inline bool find_partner(SweepJoin *join)
{
    for (const JoinRow *row; (row = sweep_next(&join->sweep));) {
        CHECK_FOR_INTERRUPTS();
        if (!times_relate(&join->plan, join->outer_row, row))
            continue;
        join_side_show(&join->sides[INNER_SIDE], row);
        forget_results(join);
        if (passes(join, join->rechecks)) {
            if (passes(join, join->filters))
                return true;
            InstrCountFiltered2(join, 1);
        }
    }
    return false;
}

/* For an outer row without a partner. Returns whether that makes a row. */
static inline bool extend_with_nulls(SweepJoin *join)
{
    const ChildReader *inner = &join->sides[INNER_SIDE].input;
    if (!IS_OUTER_JOIN(join->plan.type))
        return false;
    memset(inner->nulls, true, inner->width);
    forget_results(join);
    return true;
}

/* Takes one step. Returns whether the scan slot then holds a row of the join. */
static inline bool step(SweepJoin *join)
{
    if (join->phase == PHASE_NEXT_OUTER) {
        const JoinRow *row = sorter_next(join->sides[OUTER_SIDE].rows);
        if (!row) {
            join->phase = PHASE_DONE;
            return false;
        }
        join_side_show(&join->sides[OUTER_SIDE], row);
        if (extent_is_none(row->extent))
            return extend_with_nulls(join);
        sweep_move_to(&join->sweep, row);
        join->outer_row = row;
        join->has_partner = false;
    }
    join->phase = PHASE_NEXT_OUTER;
    if (!find_partner(join))
        return !join->has_partner && extend_with_nulls(join);
    join->has_partner = true;
    if (join->plan.type == JOIN_INNER || join->plan.type == JOIN_LEFT)
        join->phase = PHASE_PARTNERS;
    return join->plan.type != JOIN_ANTI;
}

static TupleTableSlot *next_row(CustomScanState *node)
{
    SweepJoin *join = (SweepJoin *)node;
    if (join->phase == PHASE_START)
        join->phase = start_scan(join);
    while (join->phase != PHASE_DONE) {
        if (step(join)) {
            if (passes(join, node->ss.ps.qual))
                return ExecProject(node->ss.ps.ps_ProjInfo);
            InstrCountFiltered1(join, 1);
        }
        CHECK_FOR_INTERRUPTS();
    }
    return NULL;
}

static void note_usage(SweepJoin *join)
{
    uint64 memory = sweep_memory_used(&join->sweep);
    uint64 disk = sweep_disk_used(&join->sweep);
    for (const JoinSide *side = join->sides; side < join->sides + SIDE_COUNT; side++) {
        memory += side->rows ? sorter_memory_used(side->rows) : 0;
        disk += side->rows ? sorter_disk_used(side->rows) : 0;
    }
    join->most_memory = Max(join->most_memory, memory);
    join->most_disk = Max(join->most_disk, disk);
}

static void rescan_join(CustomScanState *node)
{
    SweepJoin *join = (SweepJoin *)node;
    note_usage(join);
    for (int i = 0; i < SIDE_COUNT; i++)
        join_side_rescan(&join->sides[i], node->ss.ps.chgParam);
    join->phase = PHASE_START;
}

static void end_join(CustomScanState *node)
{
    SweepJoin *join = (SweepJoin *)node;
    sweep_free(&join->sweep);
    for (int i = 0; i < SIDE_COUNT; i++)
        join_side_end(&join->sides[i]);
}

static void explain_clauses(const char *label, List *clauses, List *names, ExplainState *explain)
{
    if (clauses)
        ExplainPropertyText(
            label, deparse_expression((Node *)make_ands_explicit(clauses), names, true, false),
            explain);
}

static void explain_join(CustomScanState *node, List *ancestors, ExplainState *explain)
{
    static const char *const types[] = {
        [JOIN_INNER] = "Inner", [JOIN_LEFT] = "Left", [JOIN_SEMI] = "Semi", [JOIN_ANTI] = "Anti"};
    SweepJoin *join = (SweepJoin *)node;
    const Instrumentation *counts = node->ss.ps.instrument;
    List *names = set_deparse_context_plan(explain->deparse_cxt, node->ss.ps.plan, ancestors);
    ExplainPropertyText("Join Type", types[join->plan.type], explain);
    explain_clauses("Sweep Cond", join->plan.conditions, names, explain);
    explain_clauses("Join Filter", join->plan.filters, names, explain);
    if (!explain->analyze || !counts || counts->nloops == 0)
        return;
    if (join->plan.filters)
        ExplainPropertyFloat("Rows Removed by Join Filter", NULL,
                             counts->nfiltered2 / counts->nloops, 0, explain);
    note_usage(join);
    /* It is zero if only parallel workers ran the node. */
    if (join->most_memory > 0) {
        ExplainPropertyUInteger("Peak Memory Usage", "kB", (join->most_memory + 1023) / 1024,
                                explain);
        ExplainPropertyUInteger("Disk Usage", "kB", (join->most_disk + 1023) / 1024, explain);
    }
}

static Node *create_join(CustomScan *scan)
{
    static const CustomExecMethods methods = {
        .CustomName = SWEEP_JOIN_NAME,
        .BeginCustomScan = begin_join,
        .ExecCustomScan = next_row,
        .EndCustomScan = end_join,
        .ReScanCustomScan = rescan_join,
        .ExplainCustomScan = explain_join,
    };
    SweepJoin *join = (SweepJoin *)newNode(sizeof(SweepJoin), T_CustomScanState);
    join->node.methods = &methods;
    return (Node *)join;
}

const CustomScanMethods sweep_join_methods = {SWEEP_JOIN_NAME, create_join};
