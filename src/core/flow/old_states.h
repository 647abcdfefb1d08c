/* Reads the cells that release 1.1.0 has stored. */
#pragma once

#include "core/flow/accumulator.h"

/* This follows the accumulator's reader. `found` is the kind of the value that it had found. */
void old_accumulator_read(ShapeCodec *shapes, Accumulator *accumulator, ScalarKind found);
/* This follows the first reader of prev, rate, ago or a window. */
void old_function_read(ShapeCodec *shapes, FlowCell *cell);
