/* predrel.explain: what a spec means, and what became of its rows in a real run. */
#include "pg/exec/interval_cursor.h"

#include "funcapi.h"

#include "pg/types/arguments.h"
#include "pg/chart/clause_check.h"

#define NO_COUNT (-1)
#define MAX_COUNTED_SOLUTIONS 10000000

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
            trial_run(&explanation->trials[i], survey, explanation->context);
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
        put_process(&explanation, &survey->tally.counts[process], (int)process);
    put_clauses(&explanation);
    if (survey->binding->key)
        put_row(&explanation, "result", NULL, "keys", explanation.keys);
    put_row(&explanation, "result", NULL,
            survey->solutions_left == 0 ? "solutions, at least" : "solutions",
            explanation.solutions);
    if (survey->tally.left_undecided)
        put_row(&explanation, "result", NULL,
                "ongoing intervals leave more undecided: see as_of and maybe", NO_COUNT);
    return (Datum)0;
}
