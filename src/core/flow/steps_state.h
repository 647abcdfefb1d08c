/* The stored form of a process's drafts, with their accumulators. */
#pragma once

#include "core/flow/cell.h"

void steps_code(ShapeCodec *shapes, FlowCell *cell);
/* The value and the aggregates of one interval of the cell. */
void steps_code_payload(ShapeCodec *shapes, const FlowCell *steps, Scalar *payload);
