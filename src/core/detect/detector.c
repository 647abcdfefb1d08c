#include "core/detect/detector.h"

#include "core/detect/pick.h"
#include "core/detect/prune.h"
#include "core/detect/retire.h"
#include "core/detect/search.h"

Detector *detector_new(const PatternPlan *plan, const DetectorOptions *options, Lane *lanes)
{
    const Pattern *pattern = plan->pattern;
    Detector *detector = NEW(Detector);
    *detector = (Detector){plan, *options, lanes, INT64_MAX, INT64_MAX};
    detector->stats.rejected =
        NEW_ARRAY(int64_t, pattern->clauses.count - ORIGIN_WITHIN) - ORIGIN_WITHIN;
    detector->queues = NEW_ARRAY(Candidates, plan->branches.count * plan->slot_count);
    detector->witnesses = NEW_ARRAY(Witnesses, pattern->processes.count);
    detector->picks = picks_new(plan);
    detector->search = search_new(detector);
    detector->judge.lanes = lanes;
    detector->judge.solver = solver_new();
    detector->judge.has_vague = plan->witnesses != 0;
    FOR_SLOTS (process, plan->processes)
        detector->judge.has_vague |=
            pattern->processes.items[process].shaping.merge_gap != NO_MERGING;
    detector_reset(detector);
    return detector;
}

void detector_reset(Detector *detector)
{
    detector->next_end = detector->options.first_end;
    detector->kept_count = 0;
    detector->is_finished = detector->plan->branches.count == 0 || detector->solutions_left == 0;
}

/* The first end that an interval to come, or an open one, could give a solution. */
static Moment first_unsettled_end(const Detector *detector)
{
    Moment unsettled = MOMENT_FUTURE;
    for (int slot = 0; slot < detector->plan->slot_count; slot++) {
        const Lane *lane = detector_lane(detector, slot);
        if (lane->supply == SUPPLY_ENDED)
            continue;
        unsettled = min64(unsettled, min64(lane->horizon, lane->unsettled_from));
        for (int i = lane->intervals.count - 1;
             i >= 0 && lane->intervals.items[i].span.end_hi == MOMENT_FUTURE; i--)
            if (lane->intervals.items[i].flags & INTERVAL_OPEN)
                unsettled = min64(unsettled, lane->intervals.items[i].span.end_lo);
    }
    return unsettled;
}

void detector_begin(Detector *detector, Moment through)
{
    const PatternPlan *plan = detector->plan;
    ASSERT(!detector->is_finished);
    detector->stats.intervals -= detector->kept_count;
    FOR_SLOTS (process, plan->processes) {
        Lane *lane = &detector->lanes[process];
        ASSERT(detector->options.revisits || lane->supply != SUPPLY_FLOWING ||
               moment_add(lane->horizon, -plan->lookahead[process]) > through);
        detector->stats.intervals += lane->intervals.count;
        lane_sort(lane, detector->options.revisits);
        if (plan->witnesses & SLOT_BIT(process))
            candidates_fill(&detector->witnesses[process].everything, &lane->intervals, 0, 0);
    }
    FOR_EACH (branch, plan->branches) {
        FOR_SLOTS (slot, branch->slots)
            candidates_fill(&detector_queues(detector, branch)[slot],
                            &detector_lane(detector, (int)slot)->intervals, SLOT_BIT(slot),
                            INTERVAL_USED);
        prune_branch(detector, branch);
    }
    picks_prepare(detector);
    detector->first_unsettled = first_unsettled_end(detector);
    search_begin(detector->search, min64(through, detector->options.last_end));
}

const Solution *detector_next(Detector *detector)
{
    const Search *search = detector->search;
    const Solution *solution = search_next(detector->search);
    if (solution)
        return solution;
    if (detector->options.revisits)
        detector->next_end = max64(detector->next_end, search->first_pending);
    else if (search->through == detector->options.last_end)
        detector->is_finished = true;
    else
        detector->next_end = max64(detector->next_end, search->through + 1);
    if (!detector->is_finished)
        retire_intervals(detector);
    return NULL;
}

void detector_decline(Detector *detector)
{
    if (detector->options.mode == MODE_FIRST)
        detector->search->returned = NULL;
}

Span solution_span(const Solution *solution, int slot_count)
{
    Span hull = SPAN_EMPTY_HULL;
    for (int slot = 0; slot < slot_count; slot++)
        if (solution->slots[slot])
            span_extend(&hull, &solution->slots[slot]->span);
    return span_is_exact(&hull) ? hull : span_from_hull(hull);
}

Span solution_as_container(const Solution *solution, int slot_count, Span span)
{
    for (int slot = 0; slot < slot_count && !span_is_instant(&span); slot++) {
        const TimeInterval *interval = solution->slots[slot];
        if (!interval || !interval_contains_end(interval))
            continue;
        span.end_lo = max64(span.end_lo, moment_next(interval->span.end_lo));
        span.end_hi = max64(span.end_hi, moment_next(interval->span.end_hi));
    }
    return span;
}
