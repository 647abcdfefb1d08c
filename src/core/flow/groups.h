/* The cells through which a key sees its attributes and the other keys of its group. */
#pragma once

#include "core/flow/group_signal.h"

void group_start(FlowCell *cell);
void group_run(FlowCell *cell);
/* An attribute's track has no entries. Before each run, its readers are given the key's value. */
void attribute_run(FlowCell *cell);
