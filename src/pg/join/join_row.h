/*
 * A row of one side of a join, in one piece of memory that can be moved. Its columns are aligned,
 * so that reading them is only pointing at them.
 */
#pragma once

#include "pg/join/extent.h"

/* Then come a flag for each column, if `has_nulls`, and the values that are not NULL. */
typedef struct JoinRow {
    Extent extent;
    uint32 group; /* the hash of its equality keys */
    uint32 size : 31;
    uint32 has_nulls : 1;
} JoinRow;

typedef struct ColumnType {
    int16 length;
    bool by_value;
} ColumnType;

/* Where one side's columns are in the slot that the join's expressions read. */
typedef struct Columns {
    int count;
    ColumnType *types;
    Datum *values;
    bool *nulls;
} Columns;

/* Rows are in order of group, then of where their extents begin. */
static inline bool place_precedes(uint32 a_group, Moment a_first, uint32 b_group, Moment b_first)
{
    return a_group != b_group ? a_group < b_group : a_first < b_first;
}

static inline bool join_row_precedes(const JoinRow *a, const JoinRow *b)
{
    return place_precedes(a->group, a->extent.first, b->group, b->extent.first);
}

Columns columns_in_slot(TupleTableSlot *slot, int first, int count);
/* Sets `size` and `has_nulls`. */
void join_row_measure(JoinRow *head, const Columns *columns);
void join_row_pack(JoinRow *room, const JoinRow *head, const Columns *columns);
/* The values point into the row. */
void join_row_unpack(const JoinRow *row, const Columns *columns);
