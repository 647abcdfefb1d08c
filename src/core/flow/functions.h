/* The cells of ago, prev, rate and the sliding windows. */
#pragma once

#include "core/flow/cell.h"

void function_start(FlowCell *cell);
void ago_run(FlowCell *cell);
/* For prev and rate. */
void prev_run(FlowCell *cell);
void window_run(FlowCell *cell);
void function_code(ShapeCodec *shapes, FlowCell *cell);
