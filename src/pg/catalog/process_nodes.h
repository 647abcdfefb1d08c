/* Makes the nodes of each process, and before them those that its formulas name. */
#pragma once

#include "pg/catalog/flow_builder.h"

/* Also sets whether it is a signal, keyed, and used by another. */
void build_process(FlowBuilder *builder, int process);
