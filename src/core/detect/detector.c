#include "core/detect/stages.h"

Detector *detector_new(const PatternPlan *plan, const DetectorOptions *options, const IdOrder *ids)
{
    const Pattern *pattern = plan->pattern;
    Detector *detector = NEW(Detector);
    detector->plan = plan;
    detector->options = *options;
    detector->solutions_left = detector->max_candidates = INT64_MAX;
    detector->stats.rejected =
        NEW_ARRAY(int64_t, pattern->clauses.count - ORIGIN_WITHIN) - ORIGIN_WITHIN;
    detector->lanes = NEW_ARRAY(Lane, pattern->processes.count);
    detector->queues = NEW_ARRAY(Queue, plan->branches.count * plan->slot_count);
    detector->picks = NEW_ARRAY(PickTable, plan->picks.count);
    detector->judge.solver = solver_new();
    detector->search = search_new(detector);

    for (int process = 0; process < pattern->processes.count; process++) {
        detector->lanes[process].ids = ids[process];
        detector->lanes[process].is_witness = plan->witnesses & SLOT_BIT(process);
        detector->judge.has_vague |=
            pattern->processes.items[process].shaping.merge_gap != NO_MERGING;
    }
    detector->judge.has_vague |= plan->witnesses != 0;
    detector_reset(detector);
    return detector;
}

void detector_reset(Detector *detector)
{
    for (int process = 0; process < detector->plan->pattern->processes.count; process++) {
        Lane *lane = &detector->lanes[process];
        lane->intervals.count = lane->sorted_count = 0;
        lane->supply = SUPPLY_FLOWING;
        lane->horizon = MOMENT_PAST;
    }
    detector->next_end = detector->options.first_end;
    detector->kept_count = 0;
    detector->is_finished = detector->plan->branches.count == 0 || detector->solutions_left == 0;
}

static int compare_intervals(const void *left, const void *right, void *ids)
{
    const TimeInterval *a = left;
    const TimeInterval *b = right;
    int order = span_compare_ends(&a->span, &b->span);
    if (order == 0)
        order = span_compare_starts(&a->span, &b->span);
    if (order == 0)
        order = id_compare(ids, a->id, b->id);
    return order != 0 ? order : compare64(a->serial, b->serial);
}

/* Identical intervals keep their order, since a pick takes the first of them. */
void lane_sort(Lane *lane, bool has_serials)
{
    TimeInterval *items = lane->intervals.items;
    for (int i = lane->sorted_count > 0 ? lane->sorted_count : 1; i < lane->intervals.count; i++) {
        if (items[i - 1].span.end_hi >= items[i].span.end_hi &&
            compare_intervals(&items[i - 1], &items[i], &lane->ids) > 0) {
            for (int place = 0; place < lane->intervals.count && !has_serials; place++)
                items[place].serial = place;
            host_sort(items, lane->intervals.count, sizeof(TimeInterval), compare_intervals,
                      &lane->ids);
            break;
        }
    }
    lane->sorted_count = lane->intervals.count;
}

/* The first end that an interval to come, or an open one, could give a solution. */
static Moment first_unsettled_end(const Detector *detector)
{
    Moment unsettled = MOMENT_FUTURE;
    for (int slot = 0; slot < detector->plan->slot_count; slot++) {
        const Lane *lane = detector_lane(detector, slot);
        if (lane->supply == SUPPLY_ENDED)
            continue;
        unsettled = min64(unsettled, lane->horizon);
        for (int i = lane->intervals.count - 1;
             i >= 0 && lane->intervals.items[i].span.end_hi == MOMENT_FUTURE; i--)
            if (lane->intervals.items[i].flags & INTERVAL_OPEN)
                unsettled = min64(unsettled, lane->intervals.items[i].span.end_lo);
    }
    return unsettled;
}

void detector_advance(Detector *detector, Moment through)
{
    const PatternPlan *plan = detector->plan;
    const DetectorOptions *options = &detector->options;
    through = min64(through, options->last_end);
    if (detector->is_finished)
        return;

    for (Lane *lane = detector->lanes; lane < detector->lanes + plan->pattern->processes.count;
         lane++) {
        lane_sort(lane, options->revisits);
        if (lane->is_witness)
            queue_fill(&lane->everything, &lane->intervals, 0, 0);
    }
    FOR_EACH (branch, plan->branches) {
        FOR_SLOTS (slot, branch->slots)
            queue_fill(&detector_queues(detector, branch)[slot],
                       &detector_lane(detector, (int)slot)->intervals, SLOT_BIT(slot),
                       INTERVAL_USED);
        prune_branch(detector, branch);
    }
    picks_prepare(detector);
    detector->first_unsettled = first_unsettled_end(detector);
    Moment unsettled = search_ends(detector, through, detector->first_unsettled);

    if (options->revisits)
        detector->next_end = max64(detector->next_end, unsettled);
    else if (through == options->last_end)
        detector->is_finished = true;
    else
        detector->next_end = max64(detector->next_end, through + 1);
    if (!detector->is_finished)
        retire_intervals(detector);
}

Span solution_span(const Solution *solution, int slot_count)
{
    Span hull = SPAN_EMPTY_HULL;
    for (int slot = 0; slot < slot_count; slot++)
        if (solution->slots[slot])
            span_extend(&hull, &solution->slots[slot]->span);
    return span_is_exact(&hull) ? hull : span_from_hull(hull);
}
