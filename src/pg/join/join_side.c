#include "pg/join/join_side.h"

#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/lsyscache.h"

static JoinKey create_key(ScanState *join, const SidePlan *plan, int index)
{
    FmgrInfo *function = palloc(sizeof(FmgrInfo));
    JoinKey key = {ExecInitExpr(list_nth(plan->keys, index), &join->ps),
                   palloc(SizeForFunctionCallInfo(1))};
    fmgr_info(list_nth_oid(plan->hash_functions, index), function);
    InitFunctionCallInfoData(*key.hash, function, 1, list_nth_oid(plan->collations, index), NULL,
                             NULL);
    return key;
}

JoinSide join_side_create(ScanState *join, const SidePlan *plan, PlanState *child, int first_column)
{
    Oid type = getBaseType(exprType(plan->time));
    JoinSide side = {
        .child = child,
        .context = join->ps.ps_ExprContext,
        .columns = columns_in_slot(join->ss_ScanTupleSlot, first_column,
                                   list_length(child->plan->targetlist)),
        .time = ExecInitExpr((Expr *)plan->time, &join->ps),
        .rule = plan->rule,
        .range_type = type_is_range(type) ? lookup_type_cache(type, TYPECACHE_RANGE_INFO) : NULL,
        .key_count = list_length(plan->keys),
        .keys = palloc(list_length(plan->keys) * sizeof(JoinKey)),
        .parameters = pull_paramids((Expr *)list_make2(plan->time, plan->keys)),
    };
    for (int i = 0; i < side.key_count; i++)
        side.keys[i] = create_key(join, plan, i);
    return side;
}

/* The extent and group of the row in the side's columns. */
static inline JoinRow locate(const JoinSide *side)
{
    JoinRow head = {.extent = EXTENT_NONE};
    bool is_null;
    for (const JoinKey *key = side->keys; key < side->keys + side->key_count; key++) {
        key->hash->args[0].value = ExecEvalExpr(key->value, side->context, &is_null);
        key->hash->args[0].isnull = false;
        if (is_null)
            return head;
        head.group = hash_combine(head.group, DatumGetUInt32(FunctionCallInvoke(key->hash)));
    }
    Datum time = ExecEvalExpr(side->time, side->context, &is_null);
    if (!is_null)
        head.extent = extent_of(side->rule, time, side->range_type);
    return head;
}

static void read_child(JoinSide *side)
{
    side->rows = sorter_create((size_t)work_mem * 1024);
    for (;;) {
        TupleTableSlot *slot = ExecProcNode(side->child);
        if (TupIsNull(slot))
            return;
        slot_getallattrs(slot);
        for (int i = 0; i < side->columns.count; i++) {
            side->columns.values[i] = slot->tts_values[i];
            side->columns.nulls[i] = slot->tts_isnull[i];
        }
        ResetExprContext(side->context);
        MemoryContext lasting = MemoryContextSwitchTo(side->context->ecxt_per_tuple_memory);
        JoinRow head = locate(side);
        MemoryContextSwitchTo(lasting);
        if (side->keeps_loners || !extent_is_none(head.extent))
            sorter_add(side->rows, head, &side->columns);
    }
}

void join_side_start(JoinSide *side)
{
    if (!side->rows)
        read_child(side);
    sorter_start(side->rows);
}

static void forget_rows(JoinSide *side)
{
    if (side->rows)
        sorter_free(side->rows);
    side->rows = NULL;
}

void join_side_rescan(JoinSide *side, Bitmapset *changed)
{
    /* The executor does this only for ordinary children. One with changes rescans when read. */
    if (changed)
        UpdateChangedParamSet(side->child, changed);
    if (side->child->chgParam) {
        forget_rows(side);
    } else if (side->rows && bms_overlap(side->parameters, changed)) {
        forget_rows(side);
        ExecReScan(side->child);
    }
}

void join_side_end(JoinSide *side)
{
    forget_rows(side);
    ExecEndNode(side->child);
}
