#include "pg/chart/clause_check.h"

#include "pg/exec/interval_cursor.h"

static void rewind_trial(RowReader *rows, int process)
{
    Trial *trial = (Trial *)rows;
    trial->whole->rewind(trial->whole, trial->original[process]);
}

static RowBlock read_trial(RowReader *rows, int process)
{
    Trial *trial = (Trial *)rows;
    return trial->whole->read(trial->whole, trial->original[process]);
}

static void note_held(void *trial, const Solution *solution)
{
    ((Trial *)trial)->held = true;
}

static void start_trial(Trial *trial, const Survey *survey)
{
    const Pattern *pattern =
        pattern_of_clause(survey->spec->pattern, trial->clause, trial->original);
    IdOrder *ids = NEW_ARRAY(IdOrder, pattern->processes.count);
    DetectorOptions options = {.mode = MODE_FIRST,
                               .first_end = MOMENT_PAST,
                               .last_end = MOMENT_FUTURE,
                               .report = note_held,
                               .context = trial};
    for (int process = 0; process < pattern->processes.count; process++)
        ids[process] = survey->load->ids->orders[trial->original[process]];
    trial->whole = &survey->reader->rows;
    trial->rows = (RowReader){trial->whole->format, rewind_trial, read_trial};
    trial->feeder = feeder_new(pattern, &trial->rows, ids);
    trial->detector = detector_new(plan_compile(pattern), &options, ids);
}

/* The overlap, or else minus the gap. */
static Wide nearness(const Span *a, const Span *b)
{
    return moment_difference(min64(a->end_hi, b->end_hi), max64(a->start_lo, b->start_lo));
}

/* For each a, its relation to the nearest b: the last to end of those that start by then, or the
 * next. */
static void count_neighbours(Trial *trial, const Survey *survey)
{
    IntervalCursor as = {0};
    IntervalCursor bs = {0};
    Span before = {0};
    bool has_before = false;
    interval_cursor_open(&as, survey, trial->clause->a->process);
    interval_cursor_open(&bs, survey, trial->clause->b->process);
    const TimeInterval *b = interval_cursor_next(&bs);

    for (const TimeInterval *interval;
         (b || has_before) && (interval = interval_cursor_next(&as));) {
        Span a = interval_value(interval);
        for (; b && b->span.start_lo <= a.start_lo; b = interval_cursor_next(&bs)) {
            if (!has_before || b->span.end_hi >= before.end_hi)
                before = interval_value(b);
            has_before = true;
        }
        Span nearest = b && (!has_before || nearness(&a, &b->span) > nearness(&a, &before))
                           ? interval_value(b)
                           : before;
        trial->neighbours[allen_relate(&a, &nearest)]++;
    }
    interval_cursor_close(&as);
    interval_cursor_close(&bs);
}

void trial_run(Trial *trial, const Survey *survey, MemoryContext context)
{
    const Clause *clause = trial->clause;
    if (!trial->detector)
        start_trial(trial, survey);
    feeder_detect(trial->feeder, trial->detector);
    if (trial->held || clause->a->kind != EVENT_NAME || clause->b->kind != EVENT_NAME ||
        clause->a->process == clause->b->process)
        return;
    if (!trial->neighbours)
        trial->neighbours = MemoryContextAllocZero(context, sizeof(int64) * (ALLEN_ANY + 1));
    count_neighbours(trial, survey);
}
