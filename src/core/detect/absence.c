#include "core/detect/absence.h"

#include "core/detect/pick.h"

/* What one interval of the absent process does to the solution. */
static Outcome objection(Detector *detector, const Absence *absence, const TimeInterval *interval)
{
    Judge *judge = &detector->judge;
    Outcome match = interval_outcome(interval);
    judge->spans[absence->place] = &interval->span;
    FOR_EACH (row, absence->rows) {
        match |= constraint_outcome(detector, *row);
        if (match & OUTCOME_NO)
            return 0;
    }
    if (match == 0)
        return OUTCOME_NO;
    if ((match & OUTCOME_UNPROVEN) &&
        !judge_is_possible(judge, absence->rows.items, absence->rows.count))
        return 0;
    if ((match & OUTCOME_PENDING) ||
        ((judge_flags(judge, absence->slots) | interval->flags) & INTERVAL_OPEN))
        return OUTCOME_PENDING;
    return match & (OUTCOME_DOUBT | OUTCOME_ONGOING);
}

Outcome absence_outcome(Detector *detector, const Absence *absence)
{
    const Lane *lane = detector_lane(detector, absence->place);
    const Candidates *everything = &detector_witnesses(detector, absence->place)->everything;
    Window window = WINDOW_ALL;
    FOR_EACH (row, absence->rows) {
        Operand source;
        const Reach *reach = absence_reach(absence, *row, &source);
        Span extent = judge_extent(detector->judge.spans, source);
        window_narrow(&window, reach, &extent);
    }

    Outcome outcome = 0;
    FOR_WINDOW (index, everything, window) {
        outcome |= objection(detector, absence, everything->entries.items[index].interval);
        if (outcome & OUTCOME_NO)
            return outcome;
    }
    host_check_interrupts();
    if (!(outcome & OUTCOME_PENDING) &&
        (lane->is_stopped || may_get_more(lane, window.max_start))) {
        TimeInterval unseen = unseen_interval(lane);
        Outcome part = objection(detector, absence, &unseen);
        outcome |= part && lane->is_stopped ? OUTCOME_DOUBT | OUTCOME_ONGOING : part;
    }
    return outcome;
}
