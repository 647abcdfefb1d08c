#include "pg/chart/explain.h"

#include "pg/chart/clause_check.h"
#include "pg/chart/look_back.h"
#include "pg/common/result.h"

#define NO_COUNT (-1)
#define MAX_COUNTED_SOLUTIONS 10000000

typedef struct Explanation {
    FunctionCallInfo call;
    DetectCursor *cursor;
    const Pattern *pattern;
    ClauseCheck *trials; /* by clause */
    int64 intervals[MAX_SLOTS];
    int64 *rejected; /* by origin - ORIGIN_WITHIN */
    int64 keys;
    int64 unlisted_keys[MAX_SLOTS]; /* By attribute, so many keys have no row. */
    int64 solutions;
    LookBack look_back;
} Explanation;

static void put_row(const Explanation *explanation, const char *topic, const char *subject,
                    const char *finding, int64 count)
{
    RESULT_PUT(explanation->call, nullable_text(topic), nullable_text(subject),
               nullable_text(finding), {Int64GetDatum(count), count == NO_COUNT});
}

static void count_unlisted_keys(Explanation *explanation)
{
    const KeyCursor *keys = &explanation->cursor->keys;
    const Attributes *attributes = keys->fleet->attributes;
    for (RunReader *reader = load_read(keys->load); run_reader_skip_key(reader);)
        FOR_SLOTS (process, keys->request->spec->attributes & ~attributes->shared.listed &
                                ~attributes_find(attributes, reader->key)->listed)
            explanation->unlisted_keys[process]++;
}

static void count_keys(void *context)
{
    Explanation *explanation = context;
    DetectCursor *cursor = explanation->cursor;
    const Pattern *pattern = explanation->pattern;
    explanation->look_back = look_back_of(&cursor->keys);
    while (cursor_next_key(cursor)) {
        if (explanation->keys++ == 0 && cursor->keys.fleet)
            count_unlisted_keys(explanation);
        FOR_SLOTS (process, spec_processes_with_intervals(cursor->request.spec)) {
            if (explanation->keys > 1 && !pattern->processes.items[process].keyed &&
                !cursor->keys.goes_by_groups)
                continue;
            Producer *producer = cursor_intervals(cursor, SLOT_BIT(process));
            for (int place = 0; producer_next(producer, (int)process, &place);)
                explanation->intervals[process]++;
        }
        for (int i = 0; i < pattern->clauses.count; i++)
            if (!explanation->trials[i].held)
                clause_check_run(&explanation->trials[i], cursor);
        while (cursor_next_solution(cursor))
            explanation->solutions++;
        memcpy(explanation->rejected, cursor->detector->stats.rejected + ORIGIN_WITHIN,
               sizeof(int64) * (pattern->clauses.count - ORIGIN_WITHIN));
    }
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
    put_row(explanation, "look-back", NULL, explanation->look_back.finding, NO_COUNT);
    FOR_EACH (source, explanation->look_back.read_whole)
        put_row(explanation, "look-back", *source, "read whole: small, or no index on time",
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
    const bool is_member = pattern_members(pattern) & SLOT_BIT(index);
    if (process->is_signal && !process->is_used && !is_member) {
        put_row(explanation, "process", process->name, "a signal that nothing uses", NO_COUNT);
        return;
    }
    if (process->is_attribute) {
        put_row(explanation, "process", process->name, "an attribute: keys without a row",
                explanation->unlisted_keys[index]);
        return;
    }
    if (!process->has_formula) {
        put_row(explanation, "process", process->name, "rows read",
                counts->kept + counts->skipped + counts->cut);
        put_row(explanation, "process", process->name, "rows skipped",
                counts->skipped + counts->cut);
    }
    if (spec_processes_with_intervals(explanation->cursor->request.spec) & SLOT_BIT(index))
        put_row(explanation, "process", process->name, "intervals", explanation->intervals[index]);
    if (!is_member)
        put_row(explanation, "process", process->name,
                process->is_signal ? "a signal, without a slot"
                                   : "used by another process, without a slot",
                NO_COUNT);
    else if (slot_set_size(pattern_members(pattern)) > 1 &&
             (process->absent || !pattern->expression) && !is_mentioned(pattern, index))
        put_row(explanation, "process", process->name,
                process->absent ? "in no clause: any of its intervals removes every solution"
                                : "in no clause: each of its intervals joins every solution",
                NO_COUNT);
}

static void put_neighbours(const Explanation *explanation, const ClauseCheck *check,
                           const char *subject)
{
    for (;;) {
        int most = 0;
        for (int set = 1; set <= ALLEN_ANY; set++)
            most = check->neighbours[set] > check->neighbours[most] ? set : most;
        if (most == 0)
            return;
        put_row(
            explanation, "clause", subject,
            psprintf("%s %s the nearest %s",
                     pattern_print_name(
                         explanation->pattern->processes.items[check->clause->a->process].name),
                     allen_print((Allen)most),
                     pattern_print_name(
                         explanation->pattern->processes.items[check->clause->b->process].name)),
            check->neighbours[most]);
        check->neighbours[most] = 0;
    }
}

static void put_clauses(const Explanation *explanation)
{
    const Pattern *pattern = explanation->pattern;
    const int64 *rejected = explanation->rejected - ORIGIN_WITHIN;
    for (int i = 0; i < pattern->clauses.count; i++) {
        const ClauseCheck *check = &explanation->trials[i];
        const char *subject = pattern_print_clause(pattern, check->clause);
        bool is_absence = event_is_absent(pattern, check->clause->a) ||
                          event_is_absent(pattern, check->clause->b);
        put_row(explanation, "clause", subject, "candidates rejected", rejected[i]);
        if (!check->held)
            put_row(explanation, "clause", subject,
                    is_absence ? "no absent interval ever matched" : "never held", NO_COUNT);
        if (!check->held && check->neighbours)
            put_neighbours(explanation, check, subject);
    }
    if (rejected[ORIGIN_EXPRESSION] > 0)
        put_row(explanation, "clause", pattern_print_expression(pattern), "candidates rejected",
                rejected[ORIGIN_EXPRESSION]);
    if (pattern->within != UNBOUNDED)
        put_row(explanation, "clause",
                psprintf("within '%s'", host_print_duration(pattern->within)),
                "candidates rejected", rejected[ORIGIN_WITHIN]);
}

void explain_spec(const Spec *spec, FunctionCallInfo call)
{
    const Pattern *pattern = spec->pattern;
    Request request = request_for(spec);
    request.search.counts_rejections = true;
    request.max_solutions = MAX_COUNTED_SOLUTIONS;
    Explanation explanation = {
        call, cursor_new(&request), pattern, NEW_ARRAY(ClauseCheck, pattern->clauses.count),
        .rejected = NEW_ARRAY(int64, pattern->clauses.count - ORIGIN_WITHIN)};
    const KeyCursor *keys = &explanation.cursor->keys;
    for (int i = 0; i < pattern->clauses.count; i++)
        explanation.trials[i].clause = &pattern->clauses.items[i];
    cursor_run(explanation.cursor, count_keys, &explanation);

    put_meaning(&explanation, keys->plan);
    if (spec->is_on_citus)
        put_row(&explanation, "shards", NULL,
                spec->layout == LAYOUT_KEY ? "each detects its own keys"
                                           : "each thins its rows, and the coordinator detects",
                NO_COUNT);
    FOR_SLOTS (process, first_slots(pattern->processes.count))
        put_process(&explanation, &keys->tally.counts[process], (int)process);
    put_clauses(&explanation);
    if (keys->binding->key)
        put_row(&explanation, "result", NULL, keys->goes_by_groups ? "groups" : "keys",
                explanation.keys);
    put_row(&explanation, "result", NULL,
            explanation.cursor->solutions_left == 0 ? "solutions, at least" : "solutions",
            explanation.solutions);
    if (keys->tally.left_undecided)
        put_row(&explanation, "result", NULL,
                "ongoing intervals leave more undecided: see as_of and maybe", NO_COUNT);
}
