/*
 * A row of one side of a join, in one piece of memory that can be moved. Its columns are aligned,
 * so that reading them is only pointing at them.
 */
#pragma once

#include "pg/join/extent.h"

/* Then come its TimeValue, a NULL flag for each column, and the values that are not NULL. */
typedef struct JoinRow {
    JoinExtent extent;
    uint32 group; /* stands for its equality keys */
    uint32 size : 30;
    uint32 has_time : 1;
    uint32 has_nulls : 1;
} JoinRow;

typedef struct Column {
    int16 index; /* among the child's */
    int16 length;
    bool by_value;
} Column;

/* Those of a child's columns that are needed after its rows are sorted. */
typedef struct Columns {
    int count;
    Column *items;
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

static inline Span join_row_span(const JoinRow *row)
{
    return row->has_time ? ((const TimeValue *)(row + 1))->span
                         : span_exact(row->extent.first, row->extent.last);
}

static inline RangeEdges join_row_edges(const JoinRow *row)
{
    return row->has_time ? ((const TimeValue *)(row + 1))->edges
                         : edges_between(row->extent.first, row->extent.last);
}

/* What a row is made from. */
typedef struct LooseRow {
    JoinExtent extent;
    uint32 group;
    const TimeValue *time; /* NULL if the extent tells it */
    const Columns *columns;
    const Datum *values; /* by the child's column */
    const bool *nulls;
} LooseRow;

size_t join_row_size_slowly(const LooseRow *loose);
void join_row_pack_slowly(JoinRow *room, size_t size, const LooseRow *loose);

static inline size_t join_row_size(const LooseRow *loose)
{
    return loose->time || loose->columns->count > 0 ? join_row_size_slowly(loose) : sizeof(JoinRow);
}

static inline void join_row_pack(JoinRow *room, size_t size, const LooseRow *loose)
{
    if (size == sizeof(JoinRow))
        *room = (JoinRow){loose->extent, loose->group, sizeof(JoinRow)};
    else
        join_row_pack_slowly(room, size, loose);
}

/* Most rows are so short that a call of memcpy would cost more than the copying. */
static inline const JoinRow *join_row_copy(JoinRow *room, const JoinRow *row)
{
    const size_t size = row->size;
    if (size > 2 * sizeof(JoinRow))
        return memcpy(room, row, size);
    const size_t rest = size - sizeof(JoinRow);
    memcpy((char *)room + rest, (const char *)row + rest, sizeof(JoinRow));
    if (rest > 0)
        *room = *row;
    return room;
}

/* The values point into the row. */
void join_row_unpack(const JoinRow *row, const Columns *columns, Datum *values, bool *nulls);
