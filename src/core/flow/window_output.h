/* Writes the aggregate of a sliding or running stretch to its track, with the way in which it
 * moves. */
#pragma once

#include "core/flow/summary.h"

/* `joining` is the state at the stretch's end, and `leaving` that at its start, if that moves. */
void put_moving_aggregate(FlowCell *cell, const Summary *summary, TrackEntry entry,
                          const TrackSegment *joining, const TrackSegment *leaving);
/* An aggregate that is never NULL is 0 before the first row. */
void put_first_aggregate(FlowCell *cell);

/* An integral of a value with a slope changes only at that one's entries, and is held between. */
static inline bool aggregate_is_held(const FlowCell *cell)
{
    return aggregate_is_over_time(cell->node->aggregate) && cell->inputs[0]->node->has_slope &&
           !cell->node->has_slope;
}
