#include "pg/planner/detect_node.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "commands/explain.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "pg/exec/call.h"
#include "pg/exec/results.h"
#include "pg/planner/narrowing.h"

/*
 * The spec's settings must be switched on for each pull, so rows are pulled in batches. A batch is
 * at most this share of the rows so far, so that little is searched that nobody asks for.
 */
#define BATCH_SHARE 16
#define MAX_BATCH_ROWS 1024
#define MAX_BATCH_BYTES ((size_t)64 * 1024)

const DetectFunction detect_functions[] = {{"predrel_detect", request_from_detect, true},
                                           {"predrel_episodes", request_from_episodes, true},
                                           {"predrel_match", request_from_match},
                                           {"predrel_match_episodes", request_from_match_episodes}};

typedef struct OutputColumn {
    int source; /* among the function's */
    int16 length;
    bool by_value;
} OutputColumn;

typedef struct DetectNode {
    CustomScanState state;
    List *arguments;       /* ExprStates */
    Bitmapset *parameters; /* that they read */
    bool has_subplans;     /* which may read any others */
    Narrowing narrowing;
    int width;
    OutputColumn columns[MAX_RESULT_COLUMNS];
    Figures figures; /* of the detections that are over */

    MemoryContext memory; /* of one detection */
    Results *results;     /* NULL before it, and after it */
    bool has_ended;
    int64 pulled; /* rows so far */

    MemoryContext batch_memory;
    VECTOR(NullableDatum) batch; /* `width` values a row */
    size_t batch_bytes;
    int batch_rows;
    int batch_room;
    int batch_taken;

    /* For going backwards or starting over, the rows are put here in place of a batch. */
    bool keeps_rows;
    Tuplestorestate *kept;
    TupleTableSlot *kept_row;
    int64 position; /* of the current row, from 1 */
} DetectNode;

static const CustomScan *plan_of(const DetectNode *node)
{
    return (const CustomScan *)node->state.ss.ps.plan;
}

static FuncExpr *call_of(const DetectNode *node)
{
    return linitial_node(FuncExpr, plan_of(node)->custom_exprs);
}

static int private_item(const DetectNode *node, int item)
{
    return intVal(list_nth(plan_of(node)->custom_private, item));
}

static void begin_node(CustomScanState *state, EState *executor, int flags)
{
    DetectNode *node = (DetectNode *)state;
    const FuncExpr *call = call_of(node);
    ListCell *cell;
    const AclResult access = FUNCTION_ACCESS(call->funcid, GetUserId());
    if (access != ACLCHECK_OK)
        aclcheck_error(access, OBJECT_FUNCTION, get_func_name(call->funcid));
    InvokeFunctionExecuteHook(call->funcid);

    node->arguments = ExecInitExprList(call->args, &state->ss.ps);
    node->parameters = pull_paramids((Expr *)call);
    node->has_subplans = contain_subplans((Node *)call);
    node->narrowing =
        narrowing_create((Clues){lsecond(plan_of(node)->custom_exprs),
                                 list_nth(plan_of(node)->custom_private, DETECT_CLUE_KINDS),
                                 list_nth(plan_of(node)->custom_private, DETECT_CLUE_DETAILS)},
                         &state->ss.ps);
    foreach (cell, plan_of(node)->custom_scan_tlist) {
        const Var *column = castNode(Var, lfirst_node(TargetEntry, cell)->expr);
        node->columns[node->width++] = (OutputColumn){
            column->varattno - 1, get_typlen(column->vartype), get_typbyval(column->vartype)};
    }
    /* A condition on a parameter is likely to be tested again with another value. */
    node->keeps_rows = (flags & (EXEC_FLAG_REWIND | EXEC_FLAG_BACKWARD)) ||
                       (!bms_is_empty(state->ss.ps.plan->extParam) &&
                        !bms_is_empty(pull_paramids((Expr *)state->ss.ps.plan->qual)));
    node->kept_row = ExecInitExtraTupleSlot(
        executor, state->ss.ss_ScanTupleSlot->tts_tupleDescriptor, &TTSOpsMinimalTuple);
    node->memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel detection", ALLOCSET_DEFAULT_SIZES);
    node->batch_memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel results", ALLOCSET_DEFAULT_SIZES);
    RESERVE(node->batch, node->width);
}

static Request evaluate_call(const DetectNode *node)
{
    LOCAL_FCINFO(fcinfo, FUNC_MAX_ARGS);
    ListCell *cell;
    InitFunctionCallInfoData(*fcinfo, NULL, (short)list_length(node->arguments), InvalidOid, NULL,
                             NULL);
    foreach (cell, node->arguments) {
        ExprState *expression = lfirst(cell);
        NullableDatum *argument = &fcinfo->args[foreach_current_index(cell)];
        const Oid type = exprType((Node *)expression->expr);
        argument->value = ExecEvalExprSwitchContext(expression, node->state.ss.ps.ps_ExprContext,
                                                    &argument->isnull);
        if (!argument->isnull)
            argument->value = datumCopy(argument->value, get_typbyval(type), get_typlen(type));
    }
    return detect_functions[private_item(node, DETECT_FUNCTION)].request(fcinfo);
}

static bool add_to_batch(void *context, Datum *values, bool *nulls)
{
    DetectNode *node = context;
    MemoryContext caller = MemoryContextSwitchTo(node->batch_memory);
    for (const OutputColumn *column = node->columns; column < node->columns + node->width;
         column++) {
        NullableDatum value = {values[column->source], nulls[column->source]};
        if (!value.isnull && !column->by_value) {
            const size_t size =
                column->length > 0 ? column->length : VARSIZE_ANY(DatumGetPointer(value.value));
            value.value = PointerGetDatum(memcpy(palloc(size), DatumGetPointer(value.value), size));
            node->batch_bytes += size;
        }
        PUSH(node->batch) = value;
    }
    MemoryContextSwitchTo(caller);
    return ++node->batch_rows < node->batch_room && node->batch_bytes < MAX_BATCH_BYTES;
}

static bool add_to_kept(void *context, Datum *values, bool *nulls)
{
    DetectNode *node = context;
    Datum own_values[MAX_RESULT_COLUMNS];
    bool own_nulls[MAX_RESULT_COLUMNS];
    for (int i = 0; i < node->width; i++) {
        own_values[i] = values[node->columns[i].source];
        own_nulls[i] = nulls[node->columns[i].source];
    }
    tuplestore_putvalues(node->kept, node->kept_row->tts_tupleDescriptor, own_values, own_nulls);
    return ++node->batch_rows < node->batch_room;
}

static void end_detection(DetectNode *node)
{
    if (!node->results)
        return;
    MemoryContext caller = MemoryContextSwitchTo(node->memory);
    const Figures figures = results_figures(node->results);
    figures_add(&node->figures, &figures);
    results_close(node->results);
    node->results = NULL;
    MemoryContextSwitchTo(caller);
    MemoryContextReset(node->memory);
}

static bool reads_column(const DetectNode *node, int source)
{
    for (int i = 0; i < node->width; i++)
        if (node->columns[i].source == source)
            return true;
    return false;
}

static void pull_batch(DetectNode *node)
{
    const EState *executor = node->state.ss.ps.state;
    MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
    if (node->keeps_rows && !node->kept)
        node->kept = tuplestore_begin_heap(true, false, work_mem);
    MemoryContextReset(node->batch_memory);
    node->batch.count = node->batch_rows = node->batch_taken = 0;
    node->batch_bytes = 0;
    node->batch_room = (int)Min(1 + node->pulled / BATCH_SHARE, MAX_BATCH_ROWS);

    MemoryContextSwitchTo(node->memory);
    PushActiveSnapshot(executor->es_snapshot);
    if (!node->results) {
        Request request = evaluate_call(node);
        narrowing_apply(&node->narrowing, &request);
        request.skips_slots = !reads_column(node, EPISODE_SLOTS);
        node->results = results_new(&request, private_item(node, DETECT_WANTS_ALL));
    }
    node->has_ended = !results_pull(node->results, node->kept ? add_to_kept : add_to_batch, node);
    PopActiveSnapshot();
    MemoryContextSwitchTo(caller);
    node->pulled += node->batch_rows;
    if (node->has_ended)
        end_detection(node);
}

/* The store is never read at its end while it can grow: its read pointer would stay there. */
static bool next_kept_row(DetectNode *node, TupleTableSlot *slot)
{
    const bool is_forward = !ScanDirectionIsBackward(node->state.ss.ps.state->es_direction);
    if (is_forward && node->position == node->pulled && !node->has_ended)
        pull_batch(node);
    node->position =
        is_forward ? Min(node->position, node->pulled) + 1 : Max(node->position - 1, 0);
    if (!node->kept || !tuplestore_gettupleslot(node->kept, is_forward, false, node->kept_row))
        return false;
    slot_getallattrs(node->kept_row);
    memcpy(slot->tts_values, node->kept_row->tts_values, sizeof(Datum) * node->width);
    memcpy(slot->tts_isnull, node->kept_row->tts_isnull, sizeof(bool) * node->width);
    return true;
}

static bool next_batch_row(DetectNode *node, TupleTableSlot *slot)
{
    if (node->batch_taken == node->batch_rows && !node->has_ended)
        pull_batch(node);
    if (node->batch_taken == node->batch_rows)
        return false;
    const NullableDatum *row = node->batch.items + (ptrdiff_t)node->width * node->batch_taken++;
    for (int i = 0; i < node->width; i++) {
        slot->tts_values[i] = row[i].value;
        slot->tts_isnull[i] = row[i].isnull;
    }
    return true;
}

/* Not ExecScan: while a row is rechecked, that takes a node without a relation for a join. */
static TupleTableSlot *next_row(CustomScanState *state)
{
    DetectNode *node = (DetectNode *)state;
    PlanState *plan = &state->ss.ps;
    TupleTableSlot *slot = state->ss.ss_ScanTupleSlot;
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        ResetExprContext(plan->ps_ExprContext);
        ExecClearTuple(slot);
        if (!(node->keeps_rows ? next_kept_row(node, slot) : next_batch_row(node, slot)))
            return NULL;
        plan->ps_ExprContext->ecxt_scantuple = ExecStoreVirtualTuple(slot);
        if (ExecQual(plan->qual, plan->ps_ExprContext))
            return plan->ps_ProjInfo ? ExecProject(plan->ps_ProjInfo) : slot;
        InstrCountFiltered1(plan, 1);
    }
}

static void end_node(CustomScanState *state)
{
    DetectNode *node = (DetectNode *)state;
    end_detection(node);
    ExecClearTuple(node->kept_row);
    if (node->kept)
        tuplestore_end(node->kept);
    node->kept = NULL;
}

static void start_over(CustomScanState *state)
{
    DetectNode *node = (DetectNode *)state;
    const Bitmapset *changed = state->ss.ps.chgParam;
    const bool is_same_call =
        !narrowing_is_stale(&node->narrowing, changed) &&
        (node->has_subplans ? bms_is_empty(changed) : !bms_overlap(changed, node->parameters));
    node->position = 0;
    if (is_same_call && node->kept) {
        ExecClearTuple(node->kept_row);
        tuplestore_rescan(node->kept);
        return;
    }
    /* The same call is made once more at most. */
    node->keeps_rows |= is_same_call && (node->results || node->has_ended);
    end_node(state);
    node->has_ended = false;
    node->pulled = node->batch_rows = node->batch_taken = 0;
}

static void explain_figures(const Figures *figures, ExplainState *explain)
{
    List *paths = NIL;
    if (figures->paths & READ_DIRECTLY)
        paths = lappend(paths, "direct");
    if (figures->paths & READ_BY_EXECUTOR)
        paths = lappend(paths, "executor");
    if (figures->paths & READ_FROM_SHARDS)
        paths = lappend(paths, "shards");
    if (paths == NIL)
        return;
    ExplainPropertyList("Read Path", paths, explain);
    ExplainPropertyInteger("Read Passes", NULL, figures->rounds, explain);
    ExplainPropertyInteger("Rows Read", NULL, figures->rows, explain);
    ExplainPropertyInteger("Keys", NULL, figures->keys, explain);
    ExplainPropertyInteger("Intervals", NULL, figures->intervals, explain);
    if (figures->workers == 0 && explain->format == EXPLAIN_FORMAT_TEXT)
        return;
    ExplainPropertyInteger("Reading Workers", NULL, figures->workers, explain);
    ExplainPropertyInteger("Detecting Workers", NULL, figures->detecting_workers, explain);
}

static void explain_node(CustomScanState *state, List *ancestors, ExplainState *explain)
{
    const DetectNode *node = (DetectNode *)state;
    Figures figures = node->results ? results_figures(node->results) : (Figures){0};
    figures_add(&figures, &node->figures);
    if (explain->verbose) {
        List *names = set_deparse_context_plan(explain->deparse_cxt, state->ss.ps.plan, ancestors);
        ExplainPropertyText("Function Call",
                            deparse_expression((Node *)call_of(node), names, true, false), explain);
    }
    explain_figures(&figures, explain);
}

static const CustomExecMethods execution = {.CustomName = "predrel detect",
                                            .BeginCustomScan = begin_node,
                                            .ExecCustomScan = next_row,
                                            .EndCustomScan = end_node,
                                            .ReScanCustomScan = start_over,
                                            .ExplainCustomScan = explain_node};

static Node *make_state(CustomScan *plan)
{
    DetectNode *node = (DetectNode *)newNode(sizeof(DetectNode), T_CustomScanState);
    node->state.methods = &execution;
    return (Node *)node;
}

const CustomScanMethods detect_node_methods = {"predrel detect", make_state};
