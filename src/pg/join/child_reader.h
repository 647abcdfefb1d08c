/*
 * The rows of a join's child. If that only picks columns from a heap table, its pages are decoded
 * here, in a third of the executor's time.
 */
#pragma once

#include "pg/scan/heap_decoder.h"

typedef struct ChildReader {
    PlanState *child;
    int width;
    Datum *values; /* of the current row */
    bool *nulls;

    HeapDecoder *decoder; /* NULL if the executor reads, and then the rest is unused */
    PageColumn **columns; /* by the child's column */
    TableScanDesc pages;
    int next;
    int count;
} ChildReader;

ChildReader child_reader_create(PlanState *child, Datum *values, bool *nulls);
/* False after the last. */
bool child_reader_next_page(ChildReader *reader);

/* False after the last row. It must be read to there before the child is scanned again. */
static inline bool child_reader_next(ChildReader *reader)
{
    if (!reader->decoder) {
        TupleTableSlot *slot = ExecProcNode(reader->child);
        if (TupIsNull(slot))
            return false;
        slot_getallattrs(slot);
        for (int i = 0; i < reader->width; i++) {
            reader->values[i] = slot->tts_values[i];
            reader->nulls[i] = slot->tts_isnull[i];
        }
        return true;
    }
    if (unlikely(reader->next == reader->count) && !child_reader_next_page(reader))
        return false;
    const int place = reader->next++;
    for (int i = 0; i < reader->width; i++) {
        reader->values[i] = reader->columns[i]->values[place];
        reader->nulls[i] = reader->columns[i]->nulls[place];
    }
    return true;
}
