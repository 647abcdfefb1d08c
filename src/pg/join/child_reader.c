#include "pg/join/child_reader.h"

#include "access/tableam.h"
#include "utils/snapmgr.h"

#include "core/base/vector.h"

static Relation table_of(const PlanState *child)
{
    return ((const ScanState *)child)->ss_currentRelation;
}

/* A row that has changed under an UPDATE is tested again with a scan that gives only that row. */
static bool only_picks_columns(const PlanState *child)
{
    if (!IsA(child, SeqScanState) || child->plan->qual || child->plan->parallel_aware ||
        child->state->es_epq_active || !child->state->es_snapshot ||
        !IsMVCCSnapshot(child->state->es_snapshot) ||
        table_of(child)->rd_tableam != GetHeapamTableAmRoutine())
        return false;
    ListCell *cell;
    foreach (cell, child->plan->targetlist) {
        const Var *column = (const Var *)lfirst_node(TargetEntry, cell)->expr;
        if (!IsA(column, Var) || column->varattno <= 0)
            return false;
    }
    return true;
}

ChildReader child_reader_create(PlanState *child, Datum *values, bool *nulls)
{
    ChildReader reader = {child, list_length(child->plan->targetlist), values, nulls};
    if (!only_picks_columns(child))
        return reader;
    TupleDesc table = RelationGetDescr(table_of(child));
    PageColumn **of_table = NEW_ARRAY(PageColumn *, table->natts);
    reader.columns = NEW_ARRAY(PageColumn *, reader.width);
    for (int i = 0; i < reader.width; i++) {
        const Expr *target = list_nth_node(TargetEntry, child->plan->targetlist, i)->expr;
        PageColumn **column = &of_table[((const Var *)target)->varattno - 1];
        reader.columns[i] = *column = *column ? *column : NEW(PageColumn);
    }
    reader.decoder = heap_decoder_new(table, of_table);
    return reader;
}

bool child_reader_next_page(ChildReader *reader)
{
    PlanState *child = reader->child;
    CHECK_FOR_INTERRUPTS();
    if (child->chgParam)
        ExecReScan(child);
    if (child->instrument)
        InstrStartNode(child->instrument);
    if (!reader->pages)
        reader->pages = heap_pages_begin(table_of(child), child->state->es_snapshot);
    reader->next = 0;
    reader->count = heap_decoder_next_page(reader->decoder, reader->pages);
    if (reader->count == 0) {
        table_endscan(reader->pages);
        reader->pages = NULL;
    }
    if (child->instrument)
        InstrStopNode(child->instrument, reader->count);
    return reader->count > 0;
}
