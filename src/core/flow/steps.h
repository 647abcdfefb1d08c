/* The cell that takes a process from split_by on, and hands its intervals to a lane and a track. */
#pragma once

#include "core/flow/cell.h"

void steps_start(FlowCell *cell);
void steps_run(FlowCell *cell);
