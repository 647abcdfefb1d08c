#include "pg/rows/solution_row.h"

#include "catalog/pg_type.h"
#include "utils/memutils.h"

#include "pg/common/extension.h"
#include "pg/types/datums.h"

static ArrayType *span_array(const SolutionRow *row, Datum *values, bool *nulls)
{
    return construct_md_array(values, nulls, 1, (int[]){row->pattern->slot_count}, (int[]){1},
                              row->intervalts, sizeof(Span), false, TYPALIGN_DOUBLE);
}

static ArrayType *text_array(const SolutionRow *row, Datum *values, bool *nulls)
{
    return construct_md_array(values, nulls, 1, (int[]){row->pattern->slot_count}, (int[]){1},
                              TEXTOID, -1, false, TYPALIGN_INT);
}

SolutionRow *solution_row_new(const Pattern *pattern)
{
    SolutionRow *row = NEW(SolutionRow);
    Datum values[MAX_SLOTS];
    bool nulls[MAX_SLOTS];
    for (int slot = 0; slot < MAX_SLOTS; slot++) {
        values[slot] = PointerGetDatum(&row->span);
        nulls[slot] = true;
    }
    row->pattern = pattern;
    row->scratch =
        AllocSetContextCreate(CurrentMemoryContext, "predrel solution", ALLOCSET_START_SMALL_SIZES);
    row->intervalts = extension_type("intervalts");
    row->spans = span_array(row, values, NULL);
    row->no_ids = text_array(row, values, nulls);
    row->verdicts[VERDICT_MAYBE] = verdict_datum(extension_verdict(), VERDICT_MAYBE);
    row->verdicts[VERDICT_YES] = verdict_datum(extension_verdict(), VERDICT_YES);
    row->values[SOLUTION_SPAN] = PointerGetDatum(&row->span);
    row->nulls[SOLUTION_COLUMNS] = true;
    return row;
}

static bool shows_id(const SolutionRow *row, const Solution *solution, const IdStore *ids, int slot)
{
    return solution->slots[slot] && solution->slots[slot]->id != NO_ID &&
           !ids->codecs[row->pattern->process_of[slot]].type->is_hidden;
}

static Datum ids_datum(const SolutionRow *row, const Solution *solution, const IdStore *ids)
{
    Datum values[MAX_SLOTS];
    bool nulls[MAX_SLOTS];
    for (int slot = 0; slot < row->pattern->slot_count; slot++) {
        nulls[slot] = !shows_id(row, solution, ids, slot);
        values[slot] =
            nulls[slot] ? 0
                        : CStringGetTextDatum(id_print(&ids->codecs[row->pattern->process_of[slot]],
                                                       solution->slots[slot]->id));
    }
    return PointerGetDatum(text_array(row, values, nulls));
}

void solution_row_fill(SolutionRow *row, Datum key, const Solution *solution, const IdStore *ids)
{
    const int count = row->pattern->slot_count;
    Span *spans = (Span *)ARR_DATA_PTR(row->spans);
    Datum values[MAX_SLOTS];
    bool nulls[MAX_SLOTS];
    bool has_gap = false;
    bool has_id = false;
    bool may_have_instant = false;
    for (int slot = 0; slot < count; slot++) {
        const TimeInterval *interval = solution->slots[slot];
        values[slot] = PointerGetDatum(&spans[slot]);
        has_gap |= nulls[slot] = interval == NULL;
        if (interval) {
            spans[slot] = interval->span;
            has_id |= shows_id(row, solution, ids, slot);
            may_have_instant |=
                interval->flags & (INTERVAL_MAY_BE_INSTANT | INTERVAL_ENDS_IN_INSTANT) ||
                span_is_instant(&interval->span);
        }
    }
    row->values[SOLUTION_KEY] = key;
    row->nulls[SOLUTION_KEY] = !key;
    row->span = solution_span(solution, count);
    row->finish = row->span.end_hi;
    if (may_have_instant) {
        row->span = solution_as_container(solution, count, row->span);
        for (int slot = 0; slot < count; slot++)
            if (solution->slots[slot])
                spans[slot] = interval_as_container(solution->slots[slot]);
    }
    row->values[SOLUTION_SPANS] = PointerGetDatum(row->spans);
    row->values[SOLUTION_IDS] = PointerGetDatum(row->no_ids);
    row->values[SOLUTION_VERDICT] = row->verdicts[solution->verdict];
    if (!has_gap && !has_id)
        return;

    MemoryContextReset(row->scratch);
    MemoryContext caller = MemoryContextSwitchTo(row->scratch);
    if (has_gap)
        row->values[SOLUTION_SPANS] = PointerGetDatum(span_array(row, values, nulls));
    if (has_id)
        row->values[SOLUTION_IDS] = ids_datum(row, solution, ids);
    MemoryContextSwitchTo(caller);
}
