/* The cells that turn steps into lines, and values with slopes back into steps. */
#pragma once

#include "core/flow/cell.h"

void line_start(FlowCell *cell);
void line_run(FlowCell *cell);
void line_code(ShapeCodec *shapes, FlowCell *cell);

void hold_start(FlowCell *cell);
void hold_run(FlowCell *cell);
