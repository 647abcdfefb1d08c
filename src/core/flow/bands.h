/*
 * Finds a band of values for each signal of a flow, such that no interval can start or end while
 * the signals stay in their bands.
 */
#pragma once

#include "core/flow/flow.h"
#include "core/flow/value_range.h"

/*
 * `inputs` goes by process, and has what the flow is still to get. For a signal those are its
 * values, and for other rows it says whether they can start an interval. The signals in `widened`
 * come back with their bands. Returns false if the flow can change even without that.
 */
bool flow_find_bands(const Flow *flow, SlotSet widened, ValueRange *inputs);
/* Whether the flow will have a use for samples that are no longer in force. */
bool flow_looks_back(const Flow *flow);
/* Whether an interval has begun that the flow has yet to put out. */
bool flow_has_intervals(const Flow *flow);
