/* Conditions on how two intervalts values relate, in whichever way they are written. */
#pragma once

#include "pg/types/relation_test.h"

typedef struct RelationClause {
    Node *sides[2];
    Allen relations;
    bool certain;
} RelationClause;

/* Knows the operators, their functions, and certainly and possibly with constant relations. */
bool relation_clause_parse(Node *node, RelationClause *clause);
/* The timestamptz that `side` is cast from, or NULL. */
Node *timestamp_under(Node *side);
/*
 * If that side is a timestamptz: up to two plain comparisons of it, with bounds of the other side,
 * that are true wherever the clause is. Indexes and partitions understand those.
 */
List *implied_bounds(const RelationClause *clause, int side);
/* Those of both sides. */
List *all_implied_bounds(const RelationClause *clause);
/* The other way round: a lower and an upper bound within which the clause is true, or NIL. */
List *sufficient_bounds(const RelationClause *clause, int side);
