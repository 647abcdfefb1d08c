/*
 * Conditions on the result of detect or episodes that say which keys or times the query wants. They
 * stay in the plan as filters, so what is made of a clue has only to lose no row that passes.
 */
#pragma once

#include "pg/common/compat.h"

#include "nodes/pathnodes.h"

typedef enum ClueKind {
    CLUE_KEY,       /* key = value; `detail` is the type that the key is read as */
    CLUE_KEYS,      /* the same, with an array of values */
    CLUE_ENDS_FROM, /* the span can end at the value or later */
    CLUE_ENDS_BY,   /* it can't end after the value */
    CLUE_STARTS_BY, /* it can start at the value or earlier */
    CLUE_CERTAINLY, /* it stands in one of the relations in `detail` to the value */
    CLUE_POSSIBLY,
} ClueKind;

/* Lists that a plan can hold, with an item for each clue. */
typedef struct Clues {
    List *values; /* expressions that don't read the result */
    List *kinds;
    List *details; /* Oids */
} Clues;

/* `restrictions` are RestrictInfos that all rows of `result` must pass. */
Clues clues_find(PlannerInfo *root, const RelOptInfo *result, List *restrictions);
/* For each way in which a join can supply clues: the other tables that it takes. A list of Relids.
 */
List *clues_suppliers(PlannerInfo *root, RelOptInfo *result);
