/*
 * The cells that do arithmetic on values with slopes, and compare them. They run an expression's
 * program on curves, and find the exact times at which a comparison or an absolute value turns.
 */
#pragma once

#include "core/flow/cell.h"

void slopes_start(FlowCell *cell);
void slopes_run(FlowCell *cell);
void slopes_code(ShapeCodec *shapes, FlowCell *cell);
