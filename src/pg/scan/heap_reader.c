#include "pg/scan/heap_reader.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/expandeddatum.h"
#include "utils/rel.h"

/* From the plan's result columns to the reader's slot. */
typedef struct Mapping {
    const Plan *plan;
    int table_width;
    Bitmapset *needed; /* of the table's columns, from 0 */
    List *computed;
    int *places; /* by result column: its place in `computed` plus 1, or 0 */
    bool inlines;
} Mapping;

static Node *use_table_columns(Node *node, void *context)
{
    Mapping *mapping = context;
    if (!node || !IsA(node, Var))
        return expression_tree_mutator(node, use_table_columns, mapping);
    const Var *column = (Var *)node;
    mapping->needed = bms_add_member(mapping->needed, column->varattno - 1);
    return (Node *)makeVar(1, column->varattno, column->vartype, column->vartypmod,
                           column->varcollid, 0);
}

/* A result column as an expression over the table. */
static Node *find_target(const Plan *plan, const Var *result)
{
    Expr *target = list_nth_node(TargetEntry, plan->targetlist, result->varattno - 1)->expr;
    return IsA(plan, SubqueryScan)
               ? find_target(((const SubqueryScan *)plan)->subplan, castNode(Var, target))
               : (Node *)target;
}

/* A result that is an expression is computed once for a tuple, however many processes read it. */
static Node *use_slot(Node *node, void *context)
{
    Mapping *mapping = context;
    if (!node || !IsA(node, Var))
        return expression_tree_mutator(node, use_slot, mapping);
    const Var *result = (Var *)node;
    Node *target = find_target(mapping->plan, result);
    if (IsA(target, Var) || mapping->inlines)
        return use_table_columns(target, mapping);
    int *place = &mapping->places[result->varattno - 1];
    if (*place == 0) {
        mapping->computed = lappend(mapping->computed, use_table_columns(target, mapping));
        *place = list_length(mapping->computed);
    }
    return (Node *)makeVar(1, (AttrNumber)(mapping->table_width + *place), result->vartype,
                           result->vartypmod, result->varcollid, 0);
}

static TupleTableSlot *make_slot(TupleDesc table, List *computed)
{
    TupleDesc description = CreateTemplateTupleDesc(table->natts + list_length(computed));
    ListCell *cell;
    for (int number = 1; number <= table->natts; number++)
        TupleDescCopyEntry(description, (AttrNumber)number, table, (AttrNumber)number);
    foreach (cell, computed)
        TupleDescInitEntry(description,
                           (AttrNumber)(table->natts + foreach_current_index(cell) + 1), NULL,
                           exprType(lfirst(cell)), exprTypmod(lfirst(cell)), 0);
    return ExecStoreAllNullTuple(MakeSingleTupleTableSlot(description, &TTSOpsVirtual));
}

static void lay_out_columns(HeapReader *reader, const Bitmapset *needed)
{
    reader->column_count = Max(0, bms_prev_member(needed, -1) + 1);
    reader->columns = NEW_ARRAY(HeapColumn, reader->column_count);
    for (int number = 0; number < reader->column_count; number++) {
        Form_pg_attribute attribute = TupleDescAttr(reader->description, number);
        const int offset = (int)att_align_nominal(reader->moving_offset, attribute->attalign);
        HeapColumn *column = &reader->columns[number];
        *column =
            (HeapColumn){(int16)number, attribute->attlen, (int16)offset,
                         (uint8)att_align_nominal(1, attribute->attalign), attribute->attbyval};
        if (number > reader->first_moving || column->length < 0 || offset > BLCKSZ)
            continue;
        reader->first_moving++;
        reader->moving_offset = offset + column->length;
        if (bms_is_member(number, needed))
            PUSH(reader->fixed) = *column;
    }
}

HeapReader *heap_reader_new(const Binding *binding, const SourceScan *scan, PlanState *table)
{
    const ScanState *bottom = table_scan_of(table);
    HeapReader *reader = NEW(HeapReader);
    ListCell *cell;
    ASSERT(scan->is_direct);
    reader->description = RelationGetDescr(bottom->ss_currentRelation);
    reader->expressions = NEW_ARRAY(Expressions, spec_process_count(binding->spec));
    Mapping mapping = {table->plan, reader->description->natts,
                       .places = NEW_ARRAY(int, list_length(table->plan->targetlist))};
    FOR_SLOTS (process, scan->processes) {
        for (Role role = 0; role < ROLE_COUNT; role++) {
            /* So that the extractor can remember where a query's name for a process leads. */
            mapping.inlines = role == ROLE_FILTER && binding->spec->query;
            reader->expressions[process][role] =
                use_slot(scan->expressions[process][role], &mapping);
        }
    }
    /* The extractor tests the filters anyway, but only after the computed columns are filled. */
    foreach (cell, scan->only_filters && mapping.computed == NIL ? NIL : bottom->ps.plan->qual) {
        FastExpr condition = fast_expr_compile(use_table_columns(lfirst(cell), &mapping));
        PUSH(reader->conditions) = condition;
    }
    foreach (cell, mapping.computed) {
        FastExpr value = fast_expr_compile(lfirst(cell));
        PUSH(reader->computed) = value;
    }
    reader->slot = make_slot(reader->description, mapping.computed);
    lay_out_columns(reader, mapping.needed);
    return reader;
}

/* heap_getnext gives a page's first tuple. It is then told that the others have been taken. */
bool heap_reader_next_page(HeapReader *reader, TableScanDesc pages)
{
    HeapScanDesc heap = (HeapScanDesc)pages;
    CHECK_FOR_INTERRUPTS();
    if (!heap_getnext(pages, ForwardScanDirection))
        return false;
    ASSERT((pages->rs_flags & SO_ALLOW_PAGEMODE) && heap->rs_cindex == 0);
    Page page = BufferGetPage(heap->rs_cbuf);
    const int count = reader->count = (int)heap->rs_ntuples;
    for (int i = 0; i < count; i++) {
        reader->tuples[i] =
            (HeapTupleHeader)PageGetItem(page, PageGetItemId(page, heap->rs_vistuples[i]));
        __builtin_prefetch((char *)reader->tuples[i] + SizeofHeapTupleHeader);
    }
    heap->rs_cindex = heap->rs_ntuples - 1;
    if (pgstat_should_count_relation(pages->rs_rd))
        TUPLES_RETURNED(pages->rs_rd) += count - 1;
    return true;
}

void heap_reader_decode_slowly(const HeapReader *reader, HeapTupleHeader tuple)
{
    Datum *values = reader->slot->tts_values;
    bool *nulls = reader->slot->tts_isnull;
    const char *data = (const char *)tuple + tuple->t_hoff;
    const int stored = Min(HeapTupleHeaderGetNatts(tuple), reader->column_count);
    size_t offset = 0;
    for (int number = 0; number < stored; number++) {
        nulls[number] = (tuple->t_infomask & HEAP_HASNULL) && att_isnull(number, tuple->t_bits);
        values[number] =
            nulls[number] ? 0 : heap_column_take(&reader->columns[number], data, &offset);
    }
    for (int number = stored; number < reader->column_count; number++)
        values[number] = getmissingattr(reader->description, number + 1, &nulls[number]);
}

bool heap_reader_accepts(const HeapReader *reader, ExprContext *context)
{
    TupleTableSlot *slot = reader->slot;
    int place = reader->description->natts;
    FOR_EACH (condition, reader->conditions) {
        bool is_null;
        if (!DatumGetBool(fast_expr_run(condition, slot, context, &is_null)) || is_null)
            return false;
    }
    FOR_EACH (computed, reader->computed) {
        Datum value = fast_expr_run(computed, slot, context, &slot->tts_isnull[place]);
        slot->tts_values[place] =
            MakeExpandedObjectReadOnly(value, slot->tts_isnull[place],
                                       TupleDescAttr(slot->tts_tupleDescriptor, place)->attlen);
        place++;
    }
    return true;
}
