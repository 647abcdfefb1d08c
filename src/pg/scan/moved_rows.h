/*
 * TRUNCATE, a rewrite, and TimescaleDB's compression move rows to where an older snapshot cannot
 * see them. A plain SELECT is safe from that, since it takes its snapshot after its locks. A
 * detection locks its tables only when it runs, so it must find out whether it came too late.
 */
#pragma once

#include "pg/common/compat.h"

/* Whether another transaction has done so to a table of the plan, since `earlier` was taken. */
bool plan_has_moved_rows(const PlannedStmt *plan, Snapshot earlier, Snapshot now);
