/* Estimates for relation tests, from the statistics that ANALYZE gathers for any sortable type. */
#pragma once

#include "pg/planner/relation_clause.h"

#include "nodes/pathnodes.h"

/* The share of all pairs of rows that pass, for a clause whose sides are from different tables. */
double pair_selectivity(PlannerInfo *root, const RelationClause *clause);
/* As the planner asks for it: `join` is NULL for a restriction of the table `relation_index`. */
double relation_selectivity(PlannerInfo *root, const RelationClause *clause, int relation_index,
                            SpecialJoinInfo *join);
