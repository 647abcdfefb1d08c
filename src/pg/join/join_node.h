/* The sweep join, as the executor sees it. */
#pragma once

#include "pg/common/compat.h"

#include "nodes/extensible.h"

#define SWEEP_JOIN_NAME "Sweep Join"

extern const CustomScanMethods sweep_join_methods;
