/* Sorts rows by their first columns, which are bigints, within work_mem. */
#pragma once

#include "pg/common/compat.h"

#include "utils/tuplesort.h"

typedef struct IntegerSort {
    Tuplesortstate *state;
    TupleTableSlot *input;
    TupleTableSlot *row; /* the one that was read last, with all columns extracted */
    bool is_sorted;
} IntegerSort;

/* At most two of the columns are keys. */
IntegerSort integer_sort_begin(int key_count, int column_count, const Oid *types);
/* None is NULL. */
void integer_sort_put(IntegerSort *sort, const Datum *values);
/* After the last one is put. False at the end. */
bool integer_sort_next(IntegerSort *sort);
void integer_sort_end(IntegerSort *sort);
