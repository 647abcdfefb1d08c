/* Estimates for relation tests, from the statistics that ANALYZE gathers for any sortable type. */
#pragma once

#include "pg/types/relation_test.h"

#include "nodes/pathnodes.h"

/* `sides` holds the two intervalts expressions. */
double relation_selectivity(PlannerInfo *root, List *sides, int relation_index, Allen relations,
                            bool certain);
/* Without statistics, and for joins. */
double relation_default_selectivity(Allen relations);
