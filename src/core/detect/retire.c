/*
 * Each solution still to come has an anchor that ends at `next_end` or later. Following the plan's
 * bounds back from the earliest anchors gives, for each slot, the earliest end that it can still
 * need.
 */
#include "core/detect/retire.h"

#include "core/detect/pick.h"

/* False if nothing, present or to come, lies in the window. */
static bool earliest_in_window(const Candidates *queue, const Lane *lane, const Window *window,
                               Span *earliest)
{
    int first = candidates_first_ending_from(queue, window->min_end);
    bool flowing = lane->supply == SUPPLY_FLOWING;
    Moment start = max64(window->min_start, min64(candidates_floor(queue, first),
                                                  flowing ? lane->horizon : MOMENT_FUTURE));
    *earliest = (Span){start, MOMENT_FUTURE, max64(start, window->min_end), MOMENT_FUTURE};
    return flowing || first < queue->entries.count;
}

static bool earliest_anchor(const Detector *detector, const Candidates *queue, const Lane *lane,
                            Span *earliest)
{
    Window window = {detector->next_end, MOMENT_PAST, MOMENT_FUTURE};
    if (!earliest_in_window(queue, lane, &window, earliest))
        return false;
    /* Anchors are ordered by their latest ends. The true ones can be earlier. */
    for (int i = candidates_first_ending_from(queue, window.min_end);
         i < queue->entries.count && !queue->is_exact; i++)
        earliest->end_lo = min64(earliest->end_lo, queue->entries.items[i].interval->span.end_lo);
    if (lane->supply == SUPPLY_FLOWING)
        earliest->end_lo = min64(earliest->end_lo, lane->horizon);
    return true;
}

/* Lowers `keep_from` to what solutions anchored in this slot need. False if there can be none. */
static bool follow_route(const Detector *detector, const Branch *branch, int anchor,
                         Moment *keep_from)
{
    const Candidates *queues = detector_queues(detector, branch);
    Span earliest[MAX_SLOTS];
    Moment needed[MAX_SLOTS];
    SlotSet known = SLOT_BIT(anchor);
    if (!earliest_anchor(detector, &queues[anchor], detector_lane(detector, anchor),
                         &earliest[anchor]))
        return false;
    needed[anchor] = detector->next_end;

    for (int depth = 1; depth < branch->size; depth++) {
        int slot = branch->routes[anchor].steps[depth].slot;
        Window window = WINDOW_ALL;
        FOR_SLOTS (source, known)
            window_narrow(&window, branch_reach(detector->plan, branch, slot, (int)source),
                          &earliest[source]);
        if (!earliest_in_window(&queues[slot], detector_lane(detector, slot), &window,
                                &earliest[slot]))
            return false;
        needed[slot] = window.min_end;
        known |= SLOT_BIT(slot);
    }
    FOR_SLOTS (slot, branch->slots)
        keep_from[slot] = min64(keep_from[slot], needed[slot]);
    return true;
}

static bool has_spent_pick(const Detector *detector, const Branch *branch, int slot,
                           const TimeInterval *interval, const Moment *keep_from)
{
    FOR_EACH (each, detector->plan->picks) {
        const SlotConstraint *pick = *each;
        if (pick->a_slot == slot && !(pick->slots & ~branch->slots) &&
            pick_is_spent(detector, pick, interval, keep_from[pick->b_slot]))
            return true;
    }
    return false;
}

/* Returns lower bounds for what can fill the slot. */
static Span keep_candidates(const Detector *detector, const Branch *branch, int slot,
                            const Moment *keep_from)
{
    const Candidates *queue = &detector_queues(detector, branch)[slot];
    const Lane *lane = detector_lane(detector, slot);
    Moment horizon = lane->supply == SUPPLY_FLOWING ? lane->horizon : MOMENT_FUTURE;
    Span earliest = {horizon, MOMENT_FUTURE, horizon, MOMENT_FUTURE};

    for (int i = candidates_first_ending_from(queue, keep_from[slot]); i < queue->entries.count;
         i++) {
        TimeInterval *interval = queue->entries.items[i].interval;
        if ((interval->flags & INTERVAL_USED) ||
            has_spent_pick(detector, branch, slot, interval, keep_from))
            continue;
        interval->unusable &= ~SLOT_BIT(slot);
        earliest.start_lo = min64(earliest.start_lo, interval->span.start_lo);
        earliest.end_lo = min64(earliest.end_lo, interval->span.end_lo);
    }
    return earliest;
}

static Moment earliest_witness(const Reach *reach, Operand source, const Span *const *earliest)
{
    Span extent = judge_extent(earliest, source);
    return window_from(reach, &extent).min_end;
}

static void keep_witnesses(const Detector *detector, int place, Moment from)
{
    Witnesses *witnesses = detector_witnesses(detector, place);
    witnesses->keep_from = min64(witnesses->keep_from, from);
}

static void keep_rivals(const Detector *detector, const Constraints *constraints,
                        const Span *const *earliest)
{
    FOR_EACH (each, *constraints) {
        const SlotConstraint *pick = *each;
        if (pick->pick != PICK_ALL)
            keep_witnesses(detector, pick->b_slot,
                           plan_may_lack(detector->plan, pick->a_slot)
                               ? MOMENT_PAST
                               : earliest_witness(&pick->to_b, pick->a, earliest));
    }
}

/* False if the branch can have no more solutions. */
static bool keep_for_branch(const Detector *detector, const Branch *branch)
{
    Moment keep_from[MAX_SLOTS];
    bool possible = false;
    FOR_SLOTS (slot, branch->slots)
        keep_from[slot] = MOMENT_FUTURE;
    FOR_SLOTS (anchor, branch->slots)
        possible |= follow_route(detector, branch, (int)anchor, keep_from);
    if (!possible)
        return false;

    Span bounds[MAX_SLOTS];
    const Span *earliest[MAX_SLOTS];
    FOR_SLOTS (slot, branch->slots) {
        bounds[slot] = keep_candidates(detector, branch, (int)slot, keep_from);
        earliest[slot] = &bounds[slot];
    }
    keep_rivals(detector, &branch->constraints, earliest);
    FOR_EACH (absence, branch->absences) {
        Moment from = MOMENT_PAST;
        FOR_EACH (row, absence->rows) {
            Operand source;
            const Reach *reach = absence_reach(absence, *row, &source);
            from = max64(from, earliest_witness(reach, source, earliest));
        }
        keep_witnesses(detector, absence->place, from);
        keep_rivals(detector, &absence->rows, earliest);
    }
    return true;
}

void retire_intervals(Detector *detector)
{
    const PatternPlan *plan = detector->plan;
    FOR_SLOTS (process, plan->processes) {
        detector->witnesses[process].keep_from = MOMENT_FUTURE;
        const Intervals intervals = detector->lanes[process].intervals;
        FOR_EACH (interval, intervals)
            interval->unusable = ~(SlotSet)0;
    }

    bool possible = false;
    FOR_EACH (branch, detector->plan->branches)
        possible |= keep_for_branch(detector, branch);
    detector->is_finished |= !possible;

    detector->kept_count = 0;
    FOR_SLOTS (process, plan->processes) {
        Lane *lane = &detector->lanes[process];
        bool is_witness = plan->witnesses & SLOT_BIT(process);
        const Moment keep_from = detector->witnesses[process].keep_from;
        const Intervals intervals = lane->intervals;
        int kept = 0;
        FOR_EACH (interval, intervals)
            if (~interval->unusable || (is_witness && interval->span.end_hi >= keep_from))
                intervals.items[kept++] = *interval;
        lane->intervals.count = lane->sorted_count = kept;
        detector->kept_count += kept;
    }
    detector->stats.most_kept = max64(detector->stats.most_kept, detector->kept_count);
}
