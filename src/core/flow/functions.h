/* The cells that remember a few samples of their input: prev, rate, ewma and elapsed. */
#pragma once

#include "core/flow/cell.h"

void function_start(FlowCell *cell);
/* This is for rate too. */
void prev_run(FlowCell *cell);
void ewma_run(FlowCell *cell);
void elapsed_run(FlowCell *cell);
void function_code(ShapeCodec *shapes, FlowCell *cell);
