/* Checks a call with OVER, and begins its node. */
#pragma once

#include "pg/catalog/flow_builder.h"

/* Returns a node without its aggregate. With `only_counts`, the argument can have any type. */
FlowNode group_node_over(NodeText *text, const FuncCall *call, bool only_counts);
