/*
 * Finds out when keep_if can be decided before an interval has ended. Some aggregates only grow or
 * only fall, and at_start never changes.
 */
#pragma once

#include "pg/catalog/formula.h"

/*
 * Returns an expression over the measures so far. Once it is true, the keep_if of `steps` will end
 * up true, or with `is_kept` false, will not. Returns NULL if that is never known early.
 */
Node *early_decision(const FlowNode *steps, bool is_kept);
