#include "pg/scan/heap_reader.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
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

static void make_columns(HeapReader *reader, TupleDesc table, const Bitmapset *needed)
{
    const int count = reader->slot->tts_tupleDescriptor->natts;
    reader->columns = NEW_ARRAY(PageColumn *, count);
    for (int column = 0; column < count; column++) {
        if (column >= table->natts || bms_is_member(column, needed)) {
            reader->columns[column] = NEW(PageColumn);
            PUSH(reader->needed) = column;
        }
    }
    reader->decoder = heap_decoder_new(table, reader->columns);
}

HeapReader *heap_reader_new(const Binding *binding, const SourceScan *scan, PlanState *table)
{
    const ScanState *bottom = table_scan_of(table);
    HeapReader *reader = NEW(HeapReader);
    ListCell *cell;
    ASSERT(scan->is_direct);
    TupleDesc description = RelationGetDescr(bottom->ss_currentRelation);
    reader->expressions = NEW_ARRAY(Expressions, spec_process_count(binding->spec));
    Mapping mapping = {table->plan, description->natts,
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
    reader->slot = make_slot(description, mapping.computed);
    reader->context = CreateStandaloneExprContext();
    make_columns(reader, description, mapping.needed);
    return reader;
}

static inline Datum evaluate(const HeapReader *reader, const FastExpr *expression, int place,
                             bool *is_null)
{
    if (expression->kind == PROBE_GENERAL) {
        reader->context->ecxt_scantuple = heap_reader_tuple(reader, place);
        return fast_expr_run_slowly(expression, reader->context, is_null);
    }
    const PageColumn *column = reader->columns[expression->column];
    *is_null = column->nulls[place];
    return *is_null ? 0 : fast_expr_apply(expression, column->values[place]);
}

static void keep_rows(HeapReader *reader, const FastExpr condition)
{
    PageRows *rows = &reader->rows;
    int kept = 0;
    for (int i = 0; i < rows->count; i++) {
        bool is_null;
        const Datum holds = evaluate(reader, &condition, rows->places[i], &is_null);
        rows->places[kept] = rows->places[i];
        kept += DatumGetBool(holds) && !is_null;
        if (condition.kind == PROBE_GENERAL)
            ResetExprContext(reader->context);
    }
    rows->count = kept;
}

static void compute_column(const HeapReader *reader, const FastExpr expression, int number)
{
    const int length = TupleDescAttr(reader->slot->tts_tupleDescriptor, number)->attlen;
    const PageRows *rows = &reader->rows;
    PageColumn *column = reader->columns[number];
    for (const uint16 *place = rows->places, *end = place + rows->count; place < end; place++) {
        bool is_null;
        const Datum value = evaluate(reader, &expression, *place, &is_null);
        column->values[*place] = MakeExpandedObjectReadOnly(value, is_null, length);
        column->nulls[*place] = is_null;
    }
}

bool heap_reader_next_page(HeapReader *reader, TableScanDesc pages)
{
    int number = reader->slot->tts_tupleDescriptor->natts - reader->computed.count;
    CHECK_FOR_INTERRUPTS();
    ResetExprContext(reader->context);
    const int count = reader->tuple_count = reader->rows.count =
        heap_decoder_next_page(reader->decoder, pages);
    for (int place = 0; place < count; place++)
        reader->rows.places[place] = (uint16)place;
    FOR_EACH (condition, reader->conditions)
        keep_rows(reader, *condition);
    FOR_EACH (expression, reader->computed)
        compute_column(reader, *expression, number++);
    return count > 0;
}

void heap_reader_close(HeapReader *reader)
{
    FreeExprContext(reader->context, true);
}
