/* One input of a sweep join: reads a child plan, and keeps its rows sorted. */
#pragma once

#include "pg/join/join_plan.h"
#include "pg/join/sorter.h"

typedef struct JoinKey {
    ExprState *value;
    FunctionCallInfo hash;
} JoinKey;

typedef struct JoinSide {
    PlanState *child;
    ExprContext *context;
    Columns columns;
    ExprState *time;
    ExtentRule rule;
    TypeCacheEntry *range_type;
    int key_count;
    JoinKey *keys;
    Bitmapset *parameters; /* those that `time` and `keys` use */
    bool keeps_loners;     /* rows that can have no partner; their extent is none */
    Sorter *rows;          /* NULL until they are read */
} JoinSide;

/* The child's columns are those of the join's scan slot from `first_column` on. */
JoinSide join_side_create(ScanState *join, const SidePlan *plan, PlanState *child,
                          int first_column);
/* Puts `rows` at the first one. It overwrites the side's columns. */
void join_side_start(JoinSide *side);
/* Forgets the rows if they depend on a parameter that has changed. */
void join_side_rescan(JoinSide *side, Bitmapset *changed);
void join_side_end(JoinSide *side);
