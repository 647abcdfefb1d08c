/*
 * A query of predrel.match often makes a row for each process out of one row of a wide table, with
 * LATERAL (VALUES ('a', ...), ('b', ...)). The executor compiles such a list anew for every row.
 */
#pragma once

#include "pg/scan/binding.h"

#include "nodes/plannodes.h"

/*
 * If the plan is such a join, and each process has one row of the list: takes the join off the
 * plan, and has `expressions`, which go by process, read that row's values from the table.
 */
void unpivot_remove(const Spec *spec, SlotSet processes, PlannedStmt *plan,
                    Expressions *expressions);
