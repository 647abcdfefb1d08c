/* predrel.explain: what a spec means, and what became of its rows in a real run. */
#include "pg/query/interval_cursor.h"

#include "funcapi.h"

#include "pg/query/arguments.h"

#define NO_COUNT (-1)
#define MAX_COUNTED_SOLUTIONS 10000000

/* Tries one clause alone, on the rows of the whole spec. */
typedef struct Trial {
    RowReader rows;
    RowReader *whole;
    int original[MAX_SLOTS]; /* by process */
    const Clause *clause;
    Feeder *feeder;
    Detector *detector;
    bool held;
    int64 *neighbours; /* by set of possible relations */
} Trial;

typedef struct Explanation {
    ReturnSetInfo *result;
    MemoryContext context;
    const Pattern *pattern;
    Trial *trials; /* by clause */
    int64 intervals[MAX_SLOTS];
    int64 *rejected; /* by origin - ORIGIN_WITHIN */
    int64 keys;
    int64 solutions;
} Explanation;

static void put_row(const Explanation *explanation, const char *topic, const char *subject,
                    const char *finding, int64 count)
{
    Datum values[] = {CStringGetTextDatum(topic), subject ? CStringGetTextDatum(subject) : 0,
                      CStringGetTextDatum(finding), Int64GetDatum(count)};
    tuplestore_putvalues(explanation->result->setResult, explanation->result->setDesc, values,
                         (bool[]){false, !subject, false, count == NO_COUNT});
}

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

static void try_clause(Explanation *explanation, Trial *trial, const Survey *survey)
{
    const Clause *clause = trial->clause;
    if (!trial->detector)
        start_trial(trial, survey);
    feeder_detect(trial->feeder, trial->detector);
    if (trial->held || clause->a->kind != EVENT_NAME || clause->b->kind != EVENT_NAME ||
        clause->a->process == clause->b->process)
        return;
    if (!trial->neighbours)
        trial->neighbours =
            MemoryContextAllocZero(explanation->context, sizeof(int64) * (ALLEN_ANY + 1));
    count_neighbours(trial, survey);
}

static void count_solution(void *explanation, const Solution *solution)
{
    ((Explanation *)explanation)->solutions++;
}

static void explain_key(Survey *survey)
{
    Explanation *explanation = survey->context;
    const Pattern *pattern = explanation->pattern;
    IntervalCursor cursor = {0};
    FOR_SLOTS (process, explanation->keys++ == 0 ? survey->processes : survey->binding->keyed)
        for (interval_cursor_open(&cursor, survey, (int)process); interval_cursor_next(&cursor);)
            explanation->intervals[process]++;
    interval_cursor_close(&cursor);

    for (int i = 0; i < pattern->clauses.count; i++)
        if (!explanation->trials[i].held)
            try_clause(explanation, &explanation->trials[i], survey);
    survey_detect(survey);
    survey->is_stopped = false;
    memcpy(explanation->rejected, survey->detector->stats.rejected + ORIGIN_WITHIN,
           sizeof(int64) * (pattern->clauses.count - ORIGIN_WITHIN));
}

/* What the clauses between two slots say, before anything is inferred. */
static Allen stated_relations(const Branch *branch, int a, int b)
{
    Allen stated = ALLEN_ANY;
    FOR_EACH (each, branch->constraints) {
        const SlotConstraint *constraint = *each;
        if (constraint->a_slot == a && constraint->b_slot == b)
            stated &= constraint->relations;
        else if (constraint->a_slot == b && constraint->b_slot == a)
            stated &= allen_converse(constraint->relations);
    }
    return stated;
}

static void put_meaning(const Explanation *explanation, const PatternPlan *plan)
{
    const Pattern *pattern = plan->pattern;
    put_row(explanation, "pattern", NULL, pattern_print(pattern), NO_COUNT);
    if (plan->clash) {
        put_row(explanation, "clash", NULL, plan->clash, NO_COUNT);
        return;
    }
    for (int a = 0; a < plan->slot_count; a++) {
        for (int b = a + 1; b < plan->slot_count; b++) {
            Allen implied = ALLEN_NONE;
            Allen stated = ALLEN_NONE;
            FOR_EACH (branch, plan->branches) {
                if (branch->slots >> a & branch->slots >> b & 1) {
                    implied |= branch->implied[a * plan->slot_count + b];
                    stated |= stated_relations(branch, a, b);
                }
            }
            if (implied != stated)
                put_row(explanation, "implies", NULL,
                        psprintf("%s %s %s", pattern_print_name(pattern_slot_name(pattern, a)),
                                 allen_print_briefly(implied),
                                 pattern_print_name(pattern_slot_name(pattern, b))),
                        NO_COUNT);
        }
    }
    put_row(explanation, "look-back", NULL,
            plan_look_back(plan) == UNBOUNDED
                ? "unbounded: even with since, the log is read from its start"
                : "bounded",
            NO_COUNT);
}

static bool is_mentioned(const Pattern *pattern, int process)
{
    FOR_EACH (mention, pattern->mentions)
        if ((*mention)->process == process)
            return true;
    FOR_EACH (clause, pattern->clauses)
        if ((clause->a->kind == EVENT_NAME && clause->a->process == process) ||
            (clause->b->kind == EVENT_NAME && clause->b->process == process))
            return true;
    return false;
}

static void put_process(const Explanation *explanation, const RowCounts *counts, int index)
{
    const Pattern *pattern = explanation->pattern;
    const Process *process = &pattern->processes.items[index];
    put_row(explanation, "process", process->name, "rows read", counts->kept + counts->skipped);
    put_row(explanation, "process", process->name, "rows skipped", counts->skipped);
    put_row(explanation, "process", process->name, "intervals", explanation->intervals[index]);
    if (pattern->processes.count > 1 && !is_mentioned(pattern, index))
        put_row(explanation, "process", process->name,
                process->absent ? "in no clause: any of its intervals removes every solution"
                                : "in no clause: each of its intervals joins every solution",
                NO_COUNT);
}

static void put_neighbours(const Explanation *explanation, const Trial *trial, const char *subject)
{
    for (;;) {
        int most = 0;
        for (int set = 1; set <= ALLEN_ANY; set++)
            most = trial->neighbours[set] > trial->neighbours[most] ? set : most;
        if (most == 0)
            return;
        put_row(
            explanation, "clause", subject,
            psprintf("%s %s the nearest %s",
                     pattern_print_name(
                         explanation->pattern->processes.items[trial->clause->a->process].name),
                     allen_print((Allen)most),
                     pattern_print_name(
                         explanation->pattern->processes.items[trial->clause->b->process].name)),
            trial->neighbours[most]);
        trial->neighbours[most] = 0;
    }
}

static void put_clauses(const Explanation *explanation)
{
    const Pattern *pattern = explanation->pattern;
    const int64 *rejected = explanation->rejected - ORIGIN_WITHIN;
    for (int i = 0; i < pattern->clauses.count; i++) {
        const Trial *trial = &explanation->trials[i];
        const char *subject = pattern_print_clause(pattern, trial->clause);
        bool is_absence = event_is_absent(pattern, trial->clause->a) ||
                          event_is_absent(pattern, trial->clause->b);
        put_row(explanation, "clause", subject, "candidates rejected", rejected[i]);
        if (!trial->held)
            put_row(explanation, "clause", subject,
                    is_absence ? "no absent interval ever matched" : "never held", NO_COUNT);
        if (!trial->held && trial->neighbours)
            put_neighbours(explanation, trial, subject);
    }
    if (rejected[ORIGIN_EXPRESSION] > 0)
        put_row(explanation, "clause", pattern_print_expression(pattern), "candidates rejected",
                rejected[ORIGIN_EXPRESSION]);
    if (pattern->within != UNBOUNDED)
        put_row(explanation, "clause",
                psprintf("within '%s'", host_print_duration(pattern->within)),
                "candidates rejected", rejected[ORIGIN_WITHIN]);
}

SQL_FUNCTION(predrel_explain)
{
    const Spec *spec = spec_load(required_text(fcinfo, 0, "spec"));
    const Pattern *pattern = spec->pattern;
    InitMaterializedSRF(fcinfo, 0);
    Explanation explanation = {(ReturnSetInfo *)fcinfo->resultinfo, CurrentMemoryContext, pattern,
                               NEW_ARRAY(Trial, pattern->clauses.count),
                               .rejected =
                                   NEW_ARRAY(int64, pattern->clauses.count - ORIGIN_WITHIN)};
    Survey *survey = survey_new(spec, explain_key, &explanation);
    for (int i = 0; i < pattern->clauses.count; i++)
        explanation.trials[i].clause = &pattern->clauses.items[i];
    survey->options.counts_rejections = true;
    survey->options.report = count_solution;
    survey->options.context = &explanation;
    survey->solutions_left = MAX_COUNTED_SOLUTIONS;
    survey_run(survey);

    put_meaning(&explanation, survey->plan);
    FOR_SLOTS (process, survey->processes)
        put_process(&explanation, &survey->counts[process], (int)process);
    put_clauses(&explanation);
    if (survey->binding->key)
        put_row(&explanation, "result", NULL, "keys", explanation.keys);
    put_row(&explanation, "result", NULL,
            survey->solutions_left == 0 ? "solutions, at least" : "solutions",
            explanation.solutions);
    if (survey->left_undecided)
        put_row(&explanation, "result", NULL,
                "ongoing intervals leave more undecided: see as_of and maybe", NO_COUNT);
    return (Datum)0;
}
