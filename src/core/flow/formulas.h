/* The cells that judge a formula wherever one of its inputs changes. */
#pragma once

#include "core/flow/cell.h"

void formula_start(FlowCell *cell);
void formula_run(FlowCell *cell);
void formula_code(ShapeCodec *shapes, FlowCell *cell);
/* A formula that has no inputs is judged once. */
void constant_run(FlowCell *cell);
