/*
 * Does the work of a plan's sequential scan a page at a time, and decodes only the columns needed.
 */
#pragma once

#include "pg/scan/fast_expr.h"
#include "pg/scan/heap_decoder.h"
#include "pg/scan/scan.h"

/* Places among a page's tuples, in order. */
typedef struct PageRows {
    int count;
    uint16 places[PAGE_ROWS];
} PageRows;

/* Its columns are the table's, and then those that the plan computes. */
typedef struct HeapReader {
    Expressions *expressions; /* by process, over those columns */
    PageColumn **columns;     /* NULL for one that is not needed */
    VECTOR(int) needed;
    int tuple_count;
    PageRows rows;        /* those that meet the plan's conditions */
    TupleTableSlot *slot; /* for one of them */

    HeapDecoder *decoder;
    VECTOR(FastExpr) conditions;
    VECTOR(FastExpr) computed;
    ExprContext *context; /* holds the page's computed values */
} HeapReader;

/* For a table of a direct scan. */
HeapReader *heap_reader_new(const Binding *binding, const SourceScan *scan, PlanState *table);
/* False after the last. The values are valid until the next call. */
bool heap_reader_next_page(HeapReader *reader, TableScanDesc pages);
void heap_reader_close(HeapReader *reader);

static inline TupleTableSlot *heap_reader_tuple(const HeapReader *reader, int place)
{
    FOR_EACH (column, reader->needed) {
        reader->slot->tts_values[*column] = reader->columns[*column]->values[place];
        reader->slot->tts_isnull[*column] = reader->columns[*column]->nulls[place];
    }
    return reader->slot;
}
