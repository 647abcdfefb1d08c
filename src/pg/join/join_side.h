/* One input of a sweep join: reads a child plan, and keeps its rows sorted. */
#pragma once

#include "pg/join/child_reader.h"
#include "pg/join/join_plan.h"
#include "pg/join/sorter.h"

/* An expression on the child's row. */
typedef struct JoinOperand {
    int column; /* of the child, or -1 if it is more than that */
    ExprState *expression;
} JoinOperand;

typedef struct JoinKey {
    JoinOperand operand;
    FunctionCallInfo hash; /* NULL if the value is the group */
} JoinKey;

typedef struct JoinSide {
    ChildReader input; /* its rows go into the join's scan slot */
    ExprContext *context;
    Columns kept;

    JoinOperand time;
    ExtentRule rule;
    TypeCacheEntry *range_type;
    TimeValue time_room;
    int key_count;
    JoinKey *keys;
    bool computes;         /* whether locating a row takes more than looking at its columns */
    Bitmapset *parameters; /* those that `time` and `keys` use */
    bool keeps_loners;     /* rows that can have no partner; their extent is none */
    Sorter *rows;          /* NULL until they are read */
} JoinSide;

/*
 * The child's columns are those of the join's scan slot from `first_column` on. It keeps those that
 * `later_expressions` use.
 */
JoinSide join_side_create(ScanState *join, const SidePlan *plan, PlanState *child, int first_column,
                          List *later_expressions);
/* Puts `rows` at the first one. It overwrites the side's columns. */
void join_side_start(JoinSide *side);
/* Forgets the rows if they depend on a parameter that has changed. */
void join_side_rescan(JoinSide *side, Bitmapset *changed);
void join_side_end(JoinSide *side);

/* Puts a row into the scan slot. */
static inline void join_side_show(JoinSide *side, const JoinRow *row)
{
    if (side->kept.count > 0)
        join_row_unpack(row, &side->kept, side->input.values, side->input.nulls);
}
