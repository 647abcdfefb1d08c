/* What a plan shows of the partitions or chunks that the planner left out. */
#pragma once

#include "pg/common/compat.h"

bool plan_prunes_children(const PlannedStmt *plan);
