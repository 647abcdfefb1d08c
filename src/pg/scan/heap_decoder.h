/* Takes a page's tuples apart, a column at a time. */
#pragma once

#include "pg/common/host.h"

#include "access/htup_details.h"

#define PAGE_ROWS MaxHeapTuplesPerPage

/* One column of a page's tuples. */
typedef struct PageColumn {
    Datum values[PAGE_ROWS];
    bool nulls[PAGE_ROWS];
} PageColumn;

typedef struct HeapDecoder HeapDecoder;

/* `columns` has a place for each of the table's, which is NULL for one that is not needed. */
HeapDecoder *heap_decoder_new(TupleDesc table, PageColumn **columns);
/* Values that are passed by reference point into the tuples. */
void heap_decoder_run(const HeapDecoder *decoder, const HeapTupleHeader *tuples, int count);
