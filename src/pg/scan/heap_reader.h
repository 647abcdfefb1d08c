/*
 * Does the work of a plan's sequential scan a page at a time, and decodes only the columns needed.
 * The heap's own scan finds the pages and their visible tuples, so snapshots, predicate locks,
 * pruning and prefetching are the server's.
 */
#pragma once

#include "pg/scan/fast_expr.h"
#include "pg/scan/scan.h"

#include "access/heapam.h"

/* A column of the table. */
typedef struct HeapColumn {
    int16 number; /* from 0 */
    int16 length;
    int16 offset;    /* if it is fixed */
    uint8 alignment; /* in bytes */
    bool by_value;
} HeapColumn;

typedef struct HeapReader {
    /* The table's columns, of which those needed are filled, and then the computed ones. */
    TupleTableSlot *slot;
    Expressions *expressions; /* by process, over the slot */

    TupleDesc description;
    int column_count;         /* up to the last that is needed */
    HeapColumn *columns;      /* all of those */
    VECTOR(HeapColumn) fixed; /* needed ones, whose offsets are known in a tuple without NULLs */
    int first_moving;         /* the column after those with known offsets and lengths */
    int moving_offset;        /* where they end */
    VECTOR(FastExpr) conditions;
    VECTOR(FastExpr) computed;

    /* The current page's. */
    int count;
    HeapTupleHeader tuples[MaxHeapTuplesPerPage];
} HeapReader;

/* For a table of a direct scan. */
HeapReader *heap_reader_new(const Binding *binding, const SourceScan *scan, PlanState *table);
/* False after the last. The tuples are valid until the next call. */
bool heap_reader_next_page(HeapReader *reader, TableScanDesc pages);
/* For a tuple with NULLs, or one older than some column. */
void heap_reader_decode_slowly(const HeapReader *reader, HeapTupleHeader tuple);
/* Also fills in the computed columns. `context` has the slot as its scan tuple. */
bool heap_reader_accepts(const HeapReader *reader, ExprContext *context);

static pg_attribute_always_inline Datum heap_column_fetch(const HeapColumn *column,
                                                          const char *place)
{
    if (!column->by_value)
        return PointerGetDatum(place);
    return column->length == sizeof(Datum)   ? *(const Datum *)place
           : column->length == sizeof(int32) ? Int32GetDatum(*(const int32 *)place)
           : column->length == sizeof(int16) ? Int16GetDatum(*(const int16 *)place)
                                             : CharGetDatum(*place);
}

/* Takes the value that follows `*offset`, and moves that past it. */
static pg_attribute_always_inline Datum heap_column_take(const HeapColumn *column, const char *data,
                                                         size_t *offset)
{
    /* A short varlena is not aligned, and padding is zero. */
    if (column->length != -1 || !VARATT_NOT_PAD_BYTE(data + *offset))
        *offset = TYPEALIGN(column->alignment, *offset);
    const char *place = data + *offset;
    *offset = att_addlength_pointer(*offset, column->length, place);
    return heap_column_fetch(column, place);
}

static pg_attribute_always_inline void heap_reader_decode(const HeapReader *reader,
                                                          HeapTupleHeader tuple)
{
    Datum *values = reader->slot->tts_values;
    bool *nulls = reader->slot->tts_isnull;
    const char *data = (const char *)tuple + tuple->t_hoff;
    if (unlikely((tuple->t_infomask & HEAP_HASNULL) ||
                 HeapTupleHeaderGetNatts(tuple) < reader->column_count)) {
        heap_reader_decode_slowly(reader, tuple);
        return;
    }
    for (const HeapColumn *column = reader->fixed.items, *end = column + reader->fixed.count;
         column < end; column++) {
        values[column->number] = heap_column_fetch(column, data + column->offset);
        nulls[column->number] = false;
    }
    size_t offset = reader->moving_offset;
    for (int number = reader->first_moving; number < reader->column_count; number++) {
        values[number] = heap_column_take(&reader->columns[number], data, &offset);
        nulls[number] = false;
    }
}
