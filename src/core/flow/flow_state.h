/* The stored form of a flow whose inputs are not finished. */
#pragma once

#include "core/flow/flow.h"

/* One that is read must just have been started. */
void flow_code(ShapeCodec *shapes, Flow *flow);
/* Makes `process` the one at hand. `flow` may be NULL. */
void flow_code_process(ShapeCodec *shapes, const Flow *flow, const Lane *lanes, int process);
/* The intervals of the process at hand, with their measures. */
void flow_code_lane(ShapeCodec *shapes, const Flow *flow, Lane *lane);
