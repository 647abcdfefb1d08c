/* The cell that gives an aggregate since the last reset. */
#pragma once

#include "core/flow/accumulator.h"

enum { RUNNING_VALUES, RUNNING_RESETS };

/* What the same total was at some time under the spec before an edit, which had all of the rows. */
typedef struct CarriedTotal {
    Tick at; /* This is TICK_FUTURE if there is none. */
    Accumulator accumulator;
    Scalar reset_by; /* This was the value of the second input. */
} CarriedTotal;

typedef struct Running {
    CarriedTotal carried;
    Accumulator accumulator;
    bool has_begun; /* Its formula has. */
    Tick sure_from;
} Running;

void running_start(FlowCell *cell);
void running_run(FlowCell *cell);
void running_code(ShapeCodec *shapes, FlowCell *cell);
/* Has a cell that is just started take over the total of an equal one, when it gets as far. */
void running_carry_over(FlowCell *cell, FlowCell *old);
