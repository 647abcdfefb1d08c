#include "pg/exec/detect_cursor.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/remote/gather.h"
#include "pg/scan/progress.h"

#define MIN_SLACK USECS_PER_MINUTE
#define SLACK_GROWTH 4
#define MAX_CUT_ROUNDS 10
#define MAX_DEFERRED_KEYS 10000

/* Keys whose rows were cut too short are read again in the next round, with more slack. */
typedef struct Round {
    Survey *survey;
    MemoryContext lasting;
    const Keys *wanted; /* sorted; NULL for all */
    Coverage *coverage; /* NULL if nothing is cut */
    bool is_first;
    Keys *deferred;
    /* When too many were deferred, the round ends early. The next takes all keys after this one. */
    bool has_last_done;
    Datum last_done;
    const Keys *also_wanted;
} Round;

Survey *survey_new(const Spec *spec, void (*visit)(Survey *survey), void *context)
{
    Survey *survey = NEW(Survey);
    *survey = (Survey){.spec = spec,
                       .plan = plan_compile(spec->pattern),
                       .solutions_left = INT64_MAX,
                       .visit = visit,
                       .context = context};
    survey->reads_all_times = spec_layout(spec) != LAYOUT_LOCAL;
    survey->processes = first_slots(spec_process_count(spec));
    survey->options = (DetectorOptions){.mode = spec->mode,
                                        .first_end = MOMENT_PAST,
                                        .last_end = MOMENT_FUTURE,
                                        .memory = (size_t)work_mem * 1024 / 4};
    return survey;
}

static Datum keep_key(const Round *round, Datum key)
{
    const ValueType *type = round->survey->binding->key;
    MemoryContext caller = MemoryContextSwitchTo(round->lasting);
    key = datumCopy(key, type->by_value, type->length);
    MemoryContextSwitchTo(caller);
    return key;
}

static bool is_wanted(const Round *round, Datum key)
{
    ValueType *type = round->survey->binding->key;
    if (round->has_last_done && value_order_keys(type, key, round->last_done) <= 0)
        return keys_include(round->also_wanted, type, key);
    return !round->wanted || keys_include(round->wanted, type, key);
}

static bool is_covered(const Round *round)
{
    const Survey *survey = round->survey;
    return !round->coverage ||
           coverage_is_enough(round->coverage, &survey->reader->rows, survey->load->ids->orders);
}

/* Returns whether the next round must take the same keys as this one. */
static bool visit_keys(Round *round)
{
    Survey *survey = round->survey;
    /* Before the first key, the reader stands for all keys that have no rows within the cuts. */
    if (!is_covered(round))
        return true;
    if (!survey_has_keys(survey))
        survey->visit(survey);
    while (survey_has_keys(survey) && !survey->is_stopped && run_reader_next_key(survey->reader)) {
        if (!is_wanted(round, survey->reader->key))
            continue;
        if (is_covered(round)) {
            survey->visit(survey);
            continue;
        }
        PUSH(*round->deferred) = keep_key(round, survey->reader->key);
        if (round->deferred->count == MAX_DEFERRED_KEYS) {
            round->has_last_done = true;
            round->last_done = LAST(*round->deferred);
            round->also_wanted = round->deferred;
            return true;
        }
    }
    return false;
}

static Selection select_rows(const Round *round)
{
    const Survey *survey = round->survey;
    Selection selection = selection_of_all(survey->binding);
    selection.processes = survey->processes;
    selection.keys = round->wanted;
    FOR_SLOTS (process, selection.processes) {
        if (round->coverage)
            selection.cuts[process] = round->coverage->cuts[process];
        if (survey->has_as_of)
            selection.cuts[process].to = survey->as_of;
    }
    return selection;
}

static void start_round(Round *round, const Selection *selection)
{
    Survey *survey = round->survey;
    if (spec_layout(survey->spec) == LAYOUT_LOCAL) {
        survey->load = load_new(survey->binding, selection, NULL);
        load_sources(survey->load);
    } else
        survey->load = shards_load(survey->binding, selection);
    survey->reader = load_read(survey->load);
    survey->feeder =
        feeder_new(survey->spec->pattern, &survey->reader->rows, survey->load->ids->orders);
    survey->detector = NULL;
    FOR_SLOTS (process, survey->processes) {
        const char *near_name = survey->load->near_names[process];
        survey->feeder->is_cut[process] = survey->has_as_of;
        survey->feeder->present[process] = moment_next(survey->as_of);
        if (round->is_first) {
            survey->tally.counts[process] = survey->load->counts[process];
            survey->near_names[process] =
                near_name ? MemoryContextStrdup(round->lasting, near_name) : NULL;
            survey->tally.saw_all_rows = !survey->load->missed_rows;
        }
    }
    progress_set_phase(PHASE_DETECTING);
}

/* Leaves the round without cuts if there are none to make, or no index to make them pay. */
static void cut_round(Round *round, Duration slack)
{
    const Survey *survey = round->survey;
    round->coverage = NEW(Coverage);
    *round->coverage =
        (Coverage){survey->plan,          survey->options.first_end,       survey->options.last_end,
                   survey->options.maybe, survey->binding->format.is_wide, survey->keys != NULL,
                   survey->has_as_of};
    if (survey->has_as_of)
        coverage_include_open(round->coverage, survey->as_of);
    if (coverage_cut(round->coverage, slack)) {
        Selection selection = select_rows(round);
        if (selection_pays(&selection, survey->binding))
            return;
    }
    round->coverage = NULL;
}

static void run_rounds(void *context)
{
    Survey *survey = context;
    survey->binding = binding_new(survey->spec);
    if (survey->keys && !survey->binding->key)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", survey->spec->name),
              .hint = "Give its processes a key, or ask for none.");
    Round round = {survey, CurrentMemoryContext,
                   survey->keys ? keys_parse(survey->binding->key, survey->keys) : NULL,
                   .is_first = true};
    Wide window = moment_difference(survey->options.last_end, survey->options.first_end);
    Duration slack = window < DURATION_MAX ? Max(MIN_SLACK, (Duration)window / 4) : MIN_SLACK;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel survey", ALLOCSET_DEFAULT_SIZES);

    for (int number = 0; !survey->is_stopped;
         number++, slack = Min(slack, DURATION_MAX) * SLACK_GROWTH) {
        round.deferred = NEW(Keys);
        round.coverage = NULL;
        if (number < MAX_CUT_ROUNDS && !round.has_last_done && !survey->reads_all_times)
            cut_round(&round, slack);
        if (round.coverage)
            RESERVE(*round.deferred, MAX_DEFERRED_KEYS);

        MemoryContextSwitchTo(memory);
        Selection selection = select_rows(&round);
        start_round(&round, &selection);
        bool repeats = visit_keys(&round);
        FOR_SLOTS (process, survey->processes)
            survey->tally.conflicts |=
                survey->feeder->shapers[process].saw_conflict ? SLOT_BIT(process) : 0;
        load_close(survey->load);
        MemoryContextSwitchTo(round.lasting);
        MemoryContextReset(memory);

        round.is_first = false;
        if (!repeats) {
            round.wanted = round.deferred;
            survey->is_stopped |= round.deferred->count == 0;
        }
    }
    MemoryContextDelete(memory);
}

void survey_run(Survey *survey)
{
    progress_run(survey->spec, run_rounds, survey);
}

void survey_detect(Survey *survey)
{
    if (!survey->detector)
        survey->detector = detector_new(survey->plan, &survey->options, survey->load->ids->orders);
    Detector *detector = survey->detector;
    detector->solutions_left = survey->solutions_left;
    feeder_detect(survey->feeder, detector);
    survey->solutions_left = detector->solutions_left;
    survey->is_stopped |= survey->solutions_left == 0;
    survey->tally.left_undecided |= detector->stats.left_undecided;
    survey->tally.gave_up |= detector->judge.gave_up;
}

char *survey_key(const Survey *survey)
{
    return survey_has_keys(survey) ? value_print(survey->binding->key, survey->reader->key) : NULL;
}
