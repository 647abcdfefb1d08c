/*
 * Takes a page's tuples apart, a column at a time. The heap's own scan finds the pages and their
 * visible tuples, so snapshots, predicate locks, pruning and prefetching are the server's.
 */
#pragma once

#include "pg/common/host.h"

#include "access/htup_details.h"
#include "access/relscan.h"

#define PAGE_ROWS MaxHeapTuplesPerPage

/* One column of a page's tuples. */
typedef struct PageColumn {
    Datum values[PAGE_ROWS];
    bool nulls[PAGE_ROWS];
} PageColumn;

typedef struct HeapDecoder HeapDecoder;

/* `columns` has a place for each of the table's, which is NULL for one that is not needed. */
HeapDecoder *heap_decoder_new(TupleDesc table, PageColumn **columns);
/* It is not synchronised, which would deliver an ordered log rotated. */
TableScanDesc heap_pages_begin(Relation table, Snapshot snapshot);
/* Returns the number of tuples, or 0 at the end. Values passed by reference point into the page. */
int heap_decoder_next_page(const HeapDecoder *decoder, TableScanDesc pages);
