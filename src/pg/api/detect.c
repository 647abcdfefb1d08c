/* predrel.detect, match, episodes, match_episodes, intervals and validate. */
#include "pg/api/detect.h"

#include "utils/timestamp.h"

#include "pg/common/result.h"
#include "pg/exec/detect_cursor.h"
#include "pg/exec/notices.h"
#include "pg/exec/validate.h"
#include "pg/types/arguments.h"

typedef struct Call {
    FunctionCallInfo fcinfo;
    DetectCursor *cursor;
} Call;

/* The last three arguments: as_of, maybe and max_solutions. */
static Request request_from_call(FunctionCallInfo fcinfo, const Spec *spec, const char *mode)
{
    int as_of = PG_NARGS() - 3;
    Request request = request_for(spec);
    request.search.mode = mode ? mode_from_name(mode) : spec->mode;
    request.search.maybe = !PG_ARGISNULL(as_of + 1) && PG_GETARG_BOOL(as_of + 1);
    request.as_of = optional_moment(fcinfo, as_of, MOMENT_FUTURE);
    if (spec->flow && !PG_ARGISNULL(as_of) && !moment_is_finite(request.as_of))
        FOR_EACH (node, spec->flow->nodes)
            if (node->kind == FLOW_CALENDAR)
                RAISE(
                    FAULT_INVALID,
                    psprintf("period() needs a finite as_of, not %s", moment_print(request.as_of)),
                    .hint = "Use now(), or leave it out.");
    if (!PG_ARGISNULL(as_of + 2))
        request.max_solutions = PG_GETARG_INT64(as_of + 2);
    if (request.max_solutions < 0)
        RAISE(FAULT_INVALID,
              psprintf("max_solutions must not be negative: " INT64_FORMAT, request.max_solutions),
              .hint = "Leave it out to get them all.");
    return request;
}

static void check_window(Moment since, Moment until)
{
    if (since > until)
        RAISE(FAULT_INVALID,
              psprintf("since is after until: %s, %s", moment_print(since), moment_print(until)),
              .hint = "Give the earlier time first.");
}

Request request_from_detect(FunctionCallInfo fcinfo)
{
    Request request = request_from_call(fcinfo, spec_load(required_text(fcinfo, 0, "spec")),
                                        optional_text(fcinfo, 1));
    Moment since = optional_moment(fcinfo, 2, MOMENT_PAST);
    Moment until = optional_moment(fcinfo, 3, MOMENT_FUTURE);
    check_window(since, until);
    request.search.first_end = since;
    request.search.last_end = PG_ARGISNULL(3) ? MOMENT_FUTURE : moment_previous(until);
    request.keys = PG_ARGISNULL(4) ? NULL : PG_GETARG_ARRAYTYPE_P(4);
    return request;
}

/* The spec whose solutions are the intervals of one process. */
static const Spec *spec_of_process(const Spec *whole, const char *name)
{
    const int process = pattern_find_process(whole->pattern, name, false, -1);
    Spec *spec = NEW(Spec);
    *spec = *whole;
    spec->pattern = pattern_of_process(whole->pattern, process);
    spec->mode = MODE_ALL;
    /* No shard would have a key to return them for. */
    if (spec->layout == LAYOUT_KEY && !spec_process(spec, process)->keyed)
        spec->layout = LAYOUT_SPLIT;
    return spec;
}

Request request_from_episodes(FunctionCallInfo fcinfo)
{
    const Spec *spec = spec_load(required_text(fcinfo, 0, "spec"));
    const char *process = optional_text(fcinfo, 4);
    Request request = request_from_call(fcinfo, process ? spec_of_process(spec, process) : spec,
                                        optional_text(fcinfo, 5));
    request.is_for_episodes = true;
    request.since = optional_moment(fcinfo, 1, MOMENT_PAST);
    request.until = optional_moment(fcinfo, 2, MOMENT_FUTURE);
    request.keys = PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3);
    request.process = process;
    check_window(request.since, request.until);
    /* In the other modes, what is returned depends on all that ended earlier. */
    if (request.search.mode == MODE_ALL)
        request.search.first_end = request.since;
    if (request.since == request.until)
        request.search.last_end = MOMENT_PAST;
    return request;
}

static void put_episode(FunctionCallInfo fcinfo, const SolutionRow *row)
{
    const Span *span = DatumGetSpan(row->values[SOLUTION_SPAN]);
    RESULT_PUT(fcinfo, {row->values[SOLUTION_KEY], row->nulls[SOLUTION_KEY]},
               {TimestampTzGetDatum(span->start_lo)}, span_finish(span),
               {row->values[SOLUTION_COLUMNS]}, {row->values[SOLUTION_SPAN]},
               {row->values[SOLUTION_SPANS]}, {row->values[SOLUTION_IDS]},
               {row->values[SOLUTION_VERDICT]});
}

static void put_solutions(void *context)
{
    const Call *call = context;
    const ReturnSetInfo *result = (ReturnSetInfo *)call->fcinfo->resultinfo;
    for (SolutionRow *row; (row = cursor_next_row(call->cursor));)
        if (call->cursor->request.is_for_episodes)
            put_episode(call->fcinfo, row);
        else
            tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

static Datum return_solutions(FunctionCallInfo fcinfo, Request request)
{
    DetectCursor *cursor = cursor_new(&request);
    InitMaterializedSRF(fcinfo, 0);
    /* No end is before -infinity. */
    if (!warn_of_clash(cursor->keys.plan) && request.search.last_end != MOMENT_PAST) {
        cursor_run(cursor, put_solutions, &(Call){fcinfo, cursor});
        give_notices(&cursor->keys);
    }
    return (Datum)0;
}

SQL_FUNCTION(predrel_detect)
{
    return return_solutions(fcinfo, request_from_detect(fcinfo));
}

SQL_FUNCTION(predrel_episodes)
{
    return return_solutions(fcinfo, request_from_episodes(fcinfo));
}

static Datum match(FunctionCallInfo fcinfo, bool is_for_episodes)
{
    const Spec *spec =
        spec_for_match(required_text(fcinfo, 0, "pattern"), required_text(fcinfo, 1, "query"),
                       PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3), is_for_episodes);
    Request request = request_from_call(fcinfo, spec, optional_text(fcinfo, 2));
    request.is_for_episodes = is_for_episodes;
    return return_solutions(fcinfo, request);
}

SQL_FUNCTION(predrel_match)
{
    return match(fcinfo, false);
}

SQL_FUNCTION(predrel_match_episodes)
{
    return match(fcinfo, true);
}

static void put_intervals(void *context)
{
    const Call *call = context;
    DetectCursor *cursor = call->cursor;
    int process = cursor->request.spec->pattern->process_of[0];
    while (cursor_next_key(cursor)) {
        Producer *producer = cursor_intervals(cursor, SLOT_BIT(process));
        int place = 0;
        for (const TimeInterval *interval; (interval = producer_next(producer, process, &place));) {
            MemoryContext caller = MemoryContextSwitchTo(cursor->row->scratch);
            RESULT_PUT(
                call->fcinfo, nullable_text(key_cursor_label(&cursor->keys)),
                {span_datum(interval_value(interval))},
                nullable_text(id_print(&cursor->keys.load->ids->codecs[process], interval->id)));
            MemoryContextSwitchTo(caller);
            MemoryContextReset(cursor->row->scratch);
        }
    }
}

SQL_FUNCTION(predrel_intervals)
{
    const Spec *spec = spec_load(required_text(fcinfo, 0, "spec"));
    Request request = request_for(spec_of_process(spec, required_text(fcinfo, 1, "process")));
    DetectCursor *cursor = cursor_new(&request);
    InitMaterializedSRF(fcinfo, 0);
    cursor_run(cursor, put_intervals, &(Call){fcinfo, cursor});
    give_notices(&cursor->keys);
    return (Datum)0;
}

SQL_FUNCTION(predrel_validate)
{
    spec_validate(spec_load(required_text(fcinfo, 0, "spec")));
    PG_RETURN_VOID();
}
