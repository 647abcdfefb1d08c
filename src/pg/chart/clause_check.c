#include "pg/chart/clause_check.h"

/* The overlap, or else minus the gap. */
static Wide nearness(const Span *a, const Span *b)
{
    return moment_difference(min64(a->end_hi, b->end_hi), max64(a->start_lo, b->start_lo));
}

/* For each a, its relation to the nearest b: the last to end of those that start by then, or the
 * next. */
static void count_neighbours(ClauseCheck *check, DetectCursor *cursor)
{
    const int of_a = check->clause->a->process;
    const int of_b = check->clause->b->process;
    Producer *producer = cursor_intervals(cursor, SLOT_BIT(of_a) | SLOT_BIT(of_b));
    int places[2] = {0};
    Span before = {0};
    bool has_before = false;
    const TimeInterval *b = producer_next(producer, of_b, &places[1]);

    for (const TimeInterval *interval;
         (b || has_before) && (interval = producer_next(producer, of_a, &places[0]));) {
        Span a = interval_value(interval);
        for (; b && b->span.start_lo <= a.start_lo; b = producer_next(producer, of_b, &places[1])) {
            if (!has_before || b->span.end_hi >= before.end_hi)
                before = interval_value(b);
            has_before = true;
        }
        Span nearest = b && (!has_before || nearness(&a, &b->span) > nearness(&a, &before))
                           ? interval_value(b)
                           : before;
        check->neighbours[allen_relate(&a, &nearest)]++;
    }
}

void clause_check_run(ClauseCheck *check, DetectCursor *cursor)
{
    const Clause *clause = check->clause;
    if (!check->detector)
        check->detector = detector_new(
            plan_compile(pattern_of_clause(cursor->request.spec->pattern, clause)),
            &(DetectorOptions){MODE_FIRST, .first_end = MOMENT_PAST, .last_end = MOMENT_FUTURE},
            cursor->intervals->producer.lanes);
    detector_reset(check->detector);
    Driver driver =
        driver_start(cursor_intervals(cursor, check->detector->plan->processes), check->detector);
    check->held = driver_next(&driver) != NULL;
    if (check->held || clause->a->kind != EVENT_NAME || clause->b->kind != EVENT_NAME ||
        clause->a->process == clause->b->process)
        return;
    if (!check->neighbours)
        check->neighbours = NEW_ARRAY(int64, ALLEN_ANY + 1);
    count_neighbours(check, cursor);
}
