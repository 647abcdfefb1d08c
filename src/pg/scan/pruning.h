/* What a plan shows of the partitions that the planner left out. */
#pragma once

#include "pg/common/compat.h"

bool plan_prunes_partitions(const PlannedStmt *plan);
