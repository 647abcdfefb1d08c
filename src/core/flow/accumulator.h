/* One aggregate over a stretch that only grows: an interval, or the time since a reset. */
#pragma once

#include "core/flow/summary.h"

typedef struct Accumulator {
    Summary summary;
    TrackReader reader;
    Tick since;     /* The time before this is in the summary. */
    bool has_state; /* That is later than the start of the stretch. */
} Accumulator;

/* `reader` has taken all entries before `start`. */
Accumulator accumulator_start(const FlowInput *use, const FlowCell *input,
                              const TrackReader *reader, Tick start);
/* Begins another stretch, at the tick up to which the reader has come. */
void accumulator_restart(Accumulator *accumulator, Tick start);
/* Takes the entries before `limit`, which must lie in the stretch. */
void accumulator_advance(Accumulator *accumulator, Tick limit);
/* The same, and counts the time up to there. Returns the aggregate so far. */
Scalar accumulator_reach(Accumulator *accumulator, Tick limit);
/* For the ticks before `end`. The state at the end counts only if that is before `frontier`. */
Scalar accumulator_finish(Accumulator *accumulator, Tick end, Tick frontier);
/* In place of the last two, for a value after a bound. It is NULL until `at` is before `frontier`.
 */
Scalar accumulator_value_at(Accumulator *accumulator, Tick at, Tick frontier);
/* This leaves out the reader. The caller has set the summary's aggregate and input. */
void accumulator_code(ShapeCodec *shapes, Accumulator *accumulator);
