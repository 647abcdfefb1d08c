/* What the planner tells the sweep join's node, and its form in a CustomScan. */
#pragma once

#include "pg/join/extent.h"

#include "nodes/plannodes.h"

enum { OUTER_SIDE, INNER_SIDE, SIDE_COUNT };

typedef enum TestKind { TEST_CERTAIN, TEST_POSSIBLE, TEST_RANGES } TestKind;

typedef struct SidePlan {
    Node *time;
    ExtentRule rule;
    List *keys;           /* expressions; a row with a NULL one has no partner */
    List *hash_functions; /* an Oid for each key; none if a sole integer key is itself the group */
    List *collations;
} SidePlan;

/*
 * The expressions read one row: the outer child's columns, then the inner one's. The sweep only
 * proposes pairs, and `relations`, `rechecks` and `filters` decide. Conditions that apply after an
 * outer join are the node's ordinary qual.
 */
typedef struct JoinPlan {
    JoinType type;
    SidePlan sides[SIDE_COUNT];
    Allen relations; /* of the outer time to the inner one */
    TestKind kind;
    List *conditions; /* those that the times and keys come from, for EXPLAIN */
    List *rechecks;   /* the equalities, unless equal groups settle them */
    List *filters;    /* the rest of the join's */
} JoinPlan;

/* As custom_exprs and custom_private. */
void join_plan_encode(const JoinPlan *plan, List **expressions, List **numbers);
JoinPlan join_plan_decode(List *expressions, List *numbers);
