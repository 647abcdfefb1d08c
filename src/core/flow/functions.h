/* The cells of ago, prev, rate and the sliding windows. */
#pragma once

#include "core/flow/cell.h"

void function_start(FlowCell *cell);
void function_run(FlowCell *cell);
void function_code(ShapeCodec *shapes, FlowCell *cell);
