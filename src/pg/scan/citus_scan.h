/* Scans that Citus sends to its shards. Citus is known only by its catalogs. */
#pragma once

#include "pg/common/compat.h"

#include "nodes/plannodes.h"

bool plan_reads_citus(const PlannedStmt *plan);
/*
 * What a worker can test of a condition: it holds for at least the same rows. A worker does not
 * have the spec's settings, and may lack a function. NULL if nothing is left.
 */
Node *condition_for_citus(Node *condition);
