/* The cell that turns the samples of a counter into its rises, which `increase` adds up. */
#pragma once

#include "core/flow/cell.h"

void rise_start(FlowCell *cell);
void rise_run(FlowCell *cell);
void rise_code(ShapeCodec *shapes, FlowCell *cell);
/* Makes this the sample before the next one, and returns how far the counter rose to it. */
double rise_to(FlowCell *cell, double sample);
