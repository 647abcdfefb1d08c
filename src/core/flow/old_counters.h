/* In a state of version 2, `increase` read its counter directly, and there were no rises. */
#pragma once

#include "core/flow/flow.h"

/* Before such a state is read: has the readers of rises read their counters instead. */
void old_counters_bypass(Flow *flow);
/* After it is read: computes the rises, and moves those readers to them. */
void old_counters_convert(Flow *flow);
