/* Sorts the conditions of a join by what they can do for a sweep. */
#pragma once

#include "pg/join/join_plan.h"

#include "nodes/pathnodes.h"

/* Lists of RestrictInfo. */
typedef struct JoinClauses {
    List *conditions; /* one on time, and the equalities */
    List *rechecks;   /* those of them that the node leaves to the executor */
    List *implied;    /* by the one on time, and so never tested */
    List *filters;
    List *afterwards; /* tested on the rows of an outer join, once it has added its NULLs */
} JoinClauses;

/* Fills in `clauses`, and `plan` but for its type and lists. False if no condition suits a sweep.
 */
bool join_clauses_sort(PlannerInfo *root, RelOptInfo *join, RelOptInfo *const inputs[SIDE_COUNT],
                       List *restrictions, JoinPlan *plan, JoinClauses *clauses);
/* The share of all pairs of rows that pass, whatever the type of the join. */
Selectivity share_of_pairs(PlannerInfo *root, RelOptInfo *const inputs[SIDE_COUNT],
                           List *restrictions);
