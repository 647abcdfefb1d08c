#pragma once

#include "pg/catalog/flow_builder.h"

/* Adds the node that applies a process's steps and measures to the intervals of `base`. */
int steps_node(FlowBuilder *builder, int process, int base);
