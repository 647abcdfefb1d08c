#include "core/window/lane_bounds.h"

#include "core/drive/sample_walk.h"
#include "core/flow/cell_types.h"
#include "core/window/scan_bounds.h"

bool flow_can_be_cut(const PatternPlan *plan, const FlowPlan *flow, SlotSet signals)
{
    FOR_SLOTS (process, flow_plan_processes(flow, plan->processes | signals)) {
        const Shaping *shaping = &plan->pattern->processes.items[process].shaping;
        if (shaping->cooldown != 0 || shaping->sampled)
            return false;
    }
    return flow_plan_has_bounded_past(flow) && plan_look_back(plan) != UNBOUNDED &&
           !plan_has_keyless_branch(plan);
}

bool flow_ignores_silent_keys(const PatternPlan *plan, const FlowPlan *flow)
{
    FOR_SLOTS (index, flow_plan_processes(flow, plan->processes)) {
        const Process *process = &plan->pattern->processes.items[index];
        if (process->keyed && !process->has_formula && !process->is_attribute &&
            process->shaping.max_silence == UNBOUNDED)
            return false;
    }
    FOR_SLOTS (index, plan->processes) {
        const FlowNode *steps = &flow->nodes.items[flow->steps_of[index]];
        const FlowNode *base = &flow->nodes.items[steps->inputs.items[STEPS_BASE].node];
        if (steps->is_keyed &&
            !(base->kind == FLOW_ROWS ? base->is_keyed
                                      : base->needs_keyed_value && !base->releases))
            return false;
    }
    return true;
}

static Duration longest_lookahead(const PatternPlan *plan)
{
    Duration longest = 0;
    FOR_SLOTS (process, plan->processes)
        longest = max64(longest, plan->lookahead[process]);
    return longest;
}

bool plan_can_be_cut_short(const PatternPlan *plan)
{
    return plan_look_back(plan) != UNBOUNDED && longest_lookahead(plan) != UNBOUNDED &&
           !plan_has_keyless_branch(plan);
}

Duration flow_look_back(const PatternPlan *plan, const FlowPlan *flow)
{
    return flow_plan_longest_window(flow) + min64(plan_look_back(plan), DURATION_MAX);
}

/* What the intervals inside the window reach. */
static bool collect(LaneBounds *bounds, Producer *producer, Range *reach)
{
    bounds->outside.count = 0;
    for (bool has_more = true; has_more;) {
        has_more = producer->pullable != 0;
        if (has_more)
            producer->pull(producer, __builtin_ctzll(producer->pullable));
        FOR_SLOTS (process, bounds->plan->processes) {
            FOR_EACH (interval, producer->lanes[process].intervals) {
                Range range = {interval->span.start_lo,
                               interval->flags & (INTERVAL_OPEN | INTERVAL_PROVISIONAL)
                                   ? MOMENT_FUTURE
                                   : interval->span.end_hi};
                if (range.max < bounds->since || range.min > bounds->until)
                    PUSH(bounds->outside) = range;
                else
                    *reach = (Range){min64(reach->min, range.min), max64(reach->max, range.max)};
            }
            producer->lanes[process].intervals.count = 0;
        }
        if (sizeof(Range) * bounds->outside.count > bounds->memory)
            return false;
    }
    return true;
}

/* Takes in the intervals that touch `touched`. */
static void extend(const LaneBounds *bounds, Range touched, Range *reach)
{
    FOR_EACH (range, bounds->outside) {
        if (range->max < bounds->since && range->max >= touched.min)
            reach->min = min64(reach->min, range->min);
        if (range->min > bounds->until && range->min <= touched.max)
            reach->max = max64(reach->max, range->max);
    }
    host_check_interrupts();
}

static bool has_all_samples(const LaneBounds *bounds, BatchProducer *batch)
{
    const Extent extent = walk_entries(batch, __builtin_ctzll(bounds->signals), NULL, NULL);
    return (bounds->since == MOMENT_PAST || extent.sure_from <= tick_of(bounds->since)) &&
           (bounds->until == MOMENT_FUTURE || (extent.frontier > tick_of(bounds->until) &&
                                               flow_has_rows_after(batch->flow, bounds->until)));
}

/* Returns the time from which a key without rows after the cut has no interval of the process. */
static Moment silent_from(const PatternPlan *plan, const Flow *flow, const Process *process)
{
    Duration silence = 0;
    FOR_EACH (source, plan->pattern->processes)
        if (source->shaping.max_silence != UNBOUNDED)
            silence = max64(silence, source->shaping.max_silence);
    return moment_ceiling(moment_widen(tick_moment(flow->scope.cut)) + silence +
                          max64(0, process->shaping.merge_gap) + shaping_delay(&process->shaping) +
                          process->shaping.clock_error + 1);
}

bool lane_bounds_is_enough(LaneBounds *bounds, BatchProducer *batch)
{
    if (bounds->signals)
        return has_all_samples(bounds, batch);
    const PatternPlan *plan = bounds->plan;
    const Duration look_back = plan_look_back(plan);
    Producer *producer = batch_producer_start(batch, plan->processes);
    Range touched = {bounds->since, bounds->until};
    Range reach = touched;
    if (!collect(bounds, producer, &reach))
        return false;
    for (int step = 0; step < plan_path_length(plan); step++) {
        touched = (Range){
            moment_add(reach.min, -look_back),
            moment_add(reach.max, max64(look_back, min64(longest_lookahead(plan), DURATION_MAX)))};
        extend(bounds, touched, &reach);
    }

    FOR_SLOTS (process, plan->processes) {
        const Lane *lane = &producer->lanes[process];
        const Process *of = &plan->pattern->processes.items[process];
        const Moment sure_from = bounds->ignores_key && of->keyed && of->has_formula
                                     ? silent_from(plan, batch->flow, of)
                                     : lane->sure_from;
        if ((bounds->since != MOMENT_PAST && sure_from > touched.min) ||
            (bounds->until != MOMENT_FUTURE && lane->horizon <= max64(touched.max, reach.max)))
            return false;
    }
    return !batch->flow || ((bounds->since == MOMENT_PAST || bounds->ignores_key ||
                             flow_knows_its_last_rows(batch->flow)) &&
                            (bounds->until == MOMENT_FUTURE ||
                             flow_has_rows_after(batch->flow, max64(touched.max, reach.max))));
}
