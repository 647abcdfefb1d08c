/* predrel.detect, match, intervals and validate. */
#include "pg/api/detect.h"

#include "pg/common/result.h"
#include "pg/exec/detect_cursor.h"
#include "pg/exec/notices.h"
#include "pg/exec/validate.h"
#include "pg/types/arguments.h"

typedef struct Call {
    FunctionCallInfo fcinfo;
    DetectCursor *cursor;
} Call;

/* The last three arguments of detect and match: as_of, maybe and max_solutions. */
static Request request_from_call(FunctionCallInfo fcinfo, const Spec *spec, const char *mode)
{
    int as_of = PG_NARGS() - 3;
    Request request = request_for(spec);
    request.search.mode = mode ? mode_from_name(mode) : spec->mode;
    request.search.maybe = !PG_ARGISNULL(as_of + 1) && PG_GETARG_BOOL(as_of + 1);
    request.as_of = optional_moment(fcinfo, as_of, MOMENT_FUTURE);
    if (!PG_ARGISNULL(as_of + 2))
        request.max_solutions = PG_GETARG_INT64(as_of + 2);
    if (request.max_solutions < 0)
        RAISE(FAULT_INVALID,
              psprintf("max_solutions must not be negative: " INT64_FORMAT, request.max_solutions),
              .hint = "Leave it out to get them all.");
    return request;
}

Request request_from_detect(FunctionCallInfo fcinfo)
{
    Request request = request_from_call(fcinfo, spec_load(required_text(fcinfo, 0, "spec")),
                                        optional_text(fcinfo, 1));
    Moment since = optional_moment(fcinfo, 2, MOMENT_PAST);
    Moment until = optional_moment(fcinfo, 3, MOMENT_FUTURE);
    if (since > until)
        RAISE(FAULT_INVALID,
              psprintf("since is after until: %s, %s", moment_print(since), moment_print(until)),
              .hint = "Give the earlier time first.");
    request.search.first_end = since;
    request.search.last_end = PG_ARGISNULL(3) ? MOMENT_FUTURE : moment_previous(until);
    request.keys = PG_ARGISNULL(4) ? NULL : PG_GETARG_ARRAYTYPE_P(4);
    return request;
}

static void put_solutions(void *context)
{
    const Call *call = context;
    const ReturnSetInfo *result = (ReturnSetInfo *)call->fcinfo->resultinfo;
    for (SolutionRow *row; (row = cursor_next_row(call->cursor));)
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

SQL_FUNCTION(predrel_match)
{
    const Spec *spec =
        spec_for_match(required_text(fcinfo, 0, "pattern"), required_text(fcinfo, 1, "query"),
                       PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3));
    return return_solutions(fcinfo, request_from_call(fcinfo, spec, optional_text(fcinfo, 2)));
}

static void put_intervals(void *context)
{
    const Call *call = context;
    DetectCursor *cursor = call->cursor;
    int process = __builtin_ctzll(cursor->request.processes);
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
    Request request = request_for(spec_load(required_text(fcinfo, 0, "spec")));
    request.processes = SLOT_BIT(pattern_find_process(
        request.spec->pattern, required_text(fcinfo, 1, "process"), false, -1));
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
