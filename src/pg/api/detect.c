/* predrel.detect, predrel.match and predrel.intervals. */
#include "pg/api/detect.h"

#include "funcapi.h"

#include "pg/types/arguments.h"
#include "pg/exec/interval_cursor.h"
#include "pg/remote/gather.h"
#include "pg/scan/progress.h"

#define PROGRESS_SOLUTIONS 256

static Datum current_key(SolutionOutput *output)
{
    if (!output->key && survey_has_keys(output->survey)) {
        char *key = survey_key(output->survey);
        output->key = CStringGetTextDatum(key);
        pfree(key);
    }
    return output->key;
}

static void forget_key(SolutionOutput *output)
{
    host_free(DatumGetPointer(output->key));
    output->key = 0;
}

static void put_solution(void *context, const Solution *solution)
{
    SolutionOutput *output = context;
    SolutionRow *row = output->row;
    solution_row_fill(row, solution, output->survey->load->ids);
    row->values[SOLUTION_KEY] = current_key(output);
    row->nulls[SOLUTION_KEY] = !output->key;
    tuplestore_putvalues(output->result->setResult, output->result->setDesc, row->values,
                         row->nulls);
    if (++output->unreported == PROGRESS_SOLUTIONS) {
        progress_add_solutions(output->unreported);
        output->unreported = 0;
    }
}

void survey_put_solutions(Survey *survey)
{
    survey_detect(survey);
    forget_key(survey->context);
}

/* The last three arguments of detect and match: as_of, maybe and max_solutions. */
static Survey *survey_for_solutions(FunctionCallInfo fcinfo, const Spec *spec, const char *mode)
{
    int as_of = PG_NARGS() - 3;
    SolutionOutput *output = NEW(SolutionOutput);
    Survey *survey = survey_new(spec, survey_put_solutions, output);
    InitMaterializedSRF(fcinfo, 0);
    *output = (SolutionOutput){(ReturnSetInfo *)fcinfo->resultinfo, survey,
                               solution_row_new(spec->pattern)};
    survey->options.report = put_solution;
    survey->options.context = output;
    survey->options.mode = mode ? mode_from_name(mode) : spec->mode;
    survey->options.maybe = !PG_ARGISNULL(as_of + 1) && PG_GETARG_BOOL(as_of + 1);
    survey->as_of = optional_moment(fcinfo, as_of, MOMENT_FUTURE);
    survey->has_as_of = survey->as_of != MOMENT_FUTURE;
    if (!PG_ARGISNULL(as_of + 2))
        survey->solutions_left = PG_GETARG_INT64(as_of + 2);
    if (survey->solutions_left < 0)
        RAISE(FAULT_INVALID,
              psprintf("max_solutions must not be negative: " INT64_FORMAT, survey->solutions_left),
              .hint = "Leave it out to get them all.");
    return survey;
}

static Datum return_solutions(FunctionCallInfo fcinfo, Survey *survey)
{
    /* No end is before -infinity. */
    if (survey_warn_of_clash(survey) || survey->options.last_end == MOMENT_PAST)
        return (Datum)0;
    if (spec_layout(survey->spec) == LAYOUT_KEY)
        shards_detect(survey, fcinfo);
    else
        survey_run(survey);
    survey_give_notices(survey);
    return (Datum)0;
}

Survey *survey_for_detect(FunctionCallInfo fcinfo)
{
    Survey *survey = survey_for_solutions(fcinfo, spec_load(required_text(fcinfo, 0, "spec")),
                                          optional_text(fcinfo, 1));
    Moment since = optional_moment(fcinfo, 2, MOMENT_PAST);
    Moment until = optional_moment(fcinfo, 3, MOMENT_FUTURE);
    if (since > until)
        RAISE(FAULT_INVALID,
              psprintf("since is after until: %s, %s", moment_print(since), moment_print(until)),
              .hint = "Give the earlier time first.");
    survey->options.first_end = since;
    survey->options.last_end = PG_ARGISNULL(3) ? MOMENT_FUTURE : moment_previous(until);
    survey->keys = PG_ARGISNULL(4) ? NULL : PG_GETARG_ARRAYTYPE_P(4);
    return survey;
}

SQL_FUNCTION(predrel_detect)
{
    return return_solutions(fcinfo, survey_for_detect(fcinfo));
}

SQL_FUNCTION(predrel_match)
{
    const Spec *spec =
        spec_for_match(required_text(fcinfo, 0, "pattern"), required_text(fcinfo, 1, "query"),
                       PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
    return return_solutions(fcinfo, survey_for_solutions(fcinfo, spec, optional_text(fcinfo, 2)));
}

static void put_intervals(Survey *survey)
{
    SolutionOutput *output = survey->context;
    int process = __builtin_ctzll(survey->processes);
    IntervalCursor cursor = {0};
    interval_cursor_open(&cursor, survey, process);
    for (const TimeInterval *interval; (interval = interval_cursor_next(&cursor));) {
        Datum key = current_key(output);
        MemoryContext caller = MemoryContextSwitchTo(output->row->scratch);
        const char *id = id_print(&survey->load->ids->codecs[process], interval->id);
        Datum values[] = {key, span_datum(interval_value(interval)),
                          id ? CStringGetTextDatum(id) : 0};
        tuplestore_putvalues(output->result->setResult, output->result->setDesc, values,
                             (bool[]){!key, false, !id});
        MemoryContextSwitchTo(caller);
        MemoryContextReset(output->row->scratch);
    }
    interval_cursor_close(&cursor);
    forget_key(output);
}

SQL_FUNCTION(predrel_intervals)
{
    const Spec *spec = spec_load(required_text(fcinfo, 0, "spec"));
    SolutionOutput output = {.row = solution_row_new(spec->pattern)};
    Survey *survey = survey_new(spec, put_intervals, &output);
    InitMaterializedSRF(fcinfo, 0);
    output.result = (ReturnSetInfo *)fcinfo->resultinfo;
    output.survey = survey;
    survey->processes = SLOT_BIT(
        pattern_find_process(spec->pattern, required_text(fcinfo, 1, "process"), false, -1));
    survey_run(survey);
    survey_give_notices(survey);
    return (Datum)0;
}
