#include "pg/join/join_side.h"

#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

static Columns find_columns(TupleDesc scanned, int first, int width, List *expressions)
{
    Columns columns = {.items = palloc(width * sizeof(Column))};
    Bitmapset *used = NULL;
    pull_varattnos((Node *)expressions, INDEX_VAR, &used);
    for (int i = 0; i < width; i++) {
        Form_pg_attribute column = TupleDescAttr(scanned, first + i);
        if (bms_is_member(column->attnum - FirstLowInvalidHeapAttributeNumber, used))
            columns.items[columns.count++] = (Column){i, column->attlen, column->attbyval};
    }
    return columns;
}

static JoinOperand create_operand(ScanState *join, Node *expression, int first_column)
{
    if (IsA(expression, Var))
        return (JoinOperand){.column = ((Var *)expression)->varattno - 1 - first_column};
    return (JoinOperand){-1, ExecInitExpr((Expr *)expression, &join->ps)};
}

static FunctionCallInfo prepare_hash(Oid function, Oid collation)
{
    FmgrInfo *info = palloc(sizeof(FmgrInfo));
    FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(1));
    fmgr_info(function, info);
    InitFunctionCallInfoData(*call, info, 1, collation, NULL, NULL);
    return call;
}

JoinSide join_side_create(ScanState *join, const SidePlan *plan, PlanState *child, int first_column,
                          List *later_expressions)
{
    TupleTableSlot *slot = join->ss_ScanTupleSlot;
    int width = list_length(child->plan->targetlist);
    Oid type = getBaseType(exprType(plan->time));
    JoinSide side = {
        .input = child_reader_create(child, slot->tts_values + first_column,
                                     slot->tts_isnull + first_column),
        .context = join->ps.ps_ExprContext,
        .kept = find_columns(slot->tts_tupleDescriptor, first_column, width, later_expressions),
        .time = create_operand(join, plan->time, first_column),
        .rule = plan->rule,
        .range_type = type_is_range(type) ? lookup_type_cache(type, TYPECACHE_RANGE_INFO) : NULL,
        .key_count = list_length(plan->keys),
        .keys = palloc0(list_length(plan->keys) * sizeof(JoinKey)),
        .parameters = pull_paramids((Expr *)list_make2(plan->time, plan->keys)),
    };
    side.computes = side.time.expression || side.range_type || plan->hash_functions;
    for (int i = 0; i < side.key_count; i++) {
        side.keys[i].operand = create_operand(join, list_nth(plan->keys, i), first_column);
        side.computes |= side.keys[i].operand.expression != NULL;
        if (plan->hash_functions)
            side.keys[i].hash = prepare_hash(list_nth_oid(plan->hash_functions, i),
                                             list_nth_oid(plan->collations, i));
    }
    return side;
}

/* False if it is NULL. */
static inline bool evaluate(const JoinSide *side, const JoinOperand *operand, Datum *value)
{
    bool is_null;
    if (operand->column < 0) {
        *value = ExecEvalExpr(operand->expression, side->context, &is_null);
        return !is_null;
    }
    *value = side->input.values[operand->column];
    return !side->input.nulls[operand->column];
}

/* Sets the row's extent, group and time. */
static pg_attribute_always_inline void locate(JoinSide *side, LooseRow *row)
{
    Datum value;
    for (const JoinKey *key = side->keys; key < side->keys + side->key_count; key++) {
        if (!evaluate(side, &key->operand, &value))
            return;
        if (key->hash) {
            key->hash->args[0].value = value;
            row->group = hash_combine(row->group, DatumGetUInt32(FunctionCallInvoke(key->hash)));
        } else {
            row->group = DatumGetUInt32(value);
        }
    }
    if (!evaluate(side, &side->time, &value))
        return;
    row->time = extent_find(side->rule, value, side->range_type, &row->extent, &side->time_room);
}

static void compute_and_locate(JoinSide *side, LooseRow *row)
{
    ResetExprContext(side->context);
    MemoryContext lasting = MemoryContextSwitchTo(side->context->ecxt_per_tuple_memory);
    locate(side, row);
    MemoryContextSwitchTo(lasting);
}

static void read_child(JoinSide *side)
{
    side->rows = sorter_create((size_t)work_mem * 1024);
    while (child_reader_next(&side->input)) {
        LooseRow row = {EXTENT_NONE, 0, NULL, &side->kept, side->input.values, side->input.nulls};
        if (side->computes)
            compute_and_locate(side, &row);
        else
            locate(side, &row);
        if (side->keeps_loners || !extent_is_none(row.extent))
            sorter_add(side->rows, &row);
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
        UpdateChangedParamSet(side->input.child, changed);
    if (side->input.child->chgParam) {
        forget_rows(side);
    } else if (side->rows && bms_overlap(side->parameters, changed)) {
        forget_rows(side);
        ExecReScan(side->input.child);
    }
}

void join_side_end(JoinSide *side)
{
    forget_rows(side);
    ExecEndNode(side->input.child);
}
