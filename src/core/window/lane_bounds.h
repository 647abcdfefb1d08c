/*
 * The same question as in scan_bounds.h, answered from the lanes of a trial run. That works
 * whatever makes the intervals, so it serves for the lower cut of a flow, and for the upper cut of
 * episodes. An upper cut is run as an as_of: a key has had enough if nothing that a solution in the
 * window can touch is still open.
 */
#pragma once

#include "core/drive/batch_producer.h"
#include "core/pattern/plan.h"

typedef struct LaneBounds {
    const PatternPlan *plan;
    Moment since; /* the solutions wanted end here or later; MOMENT_PAST without a lower cut */
    Moment until; /* they start here or earlier; MOMENT_FUTURE without an upper cut */
    size_t memory;
    SlotSet signals;       /* If this has a process, its samples are wanted, and no solutions. */
    VECTOR(Range) outside; /* the intervals that end before `since`, or start after `until` */
    bool ignores_key;      /* The key at hand has no rows, and flow_ignores_silent_keys is true. */
} LaneBounds;

/* `signals` are wanted beside the processes of the plan. */
bool flow_can_be_cut(const PatternPlan *plan, const FlowPlan *flow, SlotSet signals);
bool plan_can_be_cut_short(const PatternPlan *plan);
/* How long before `since` the rows must begin at least. */
Duration flow_look_back(const PatternPlan *plan, const FlowPlan *flow);
/* Runs the producer on its current key. */
bool lane_bounds_is_enough(LaneBounds *bounds, BatchProducer *batch);
/* Whether max_silence ends all intervals of a key that has no more rows. */
bool flow_ignores_silent_keys(const PatternPlan *plan, const FlowPlan *flow);
