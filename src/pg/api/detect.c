/* predrel.detect, match, episodes, match_episodes, intervals and validate. */
#include "pg/common/result.h"
#include "pg/exec/call.h"
#include "pg/exec/notices.h"
#include "pg/exec/results.h"
#include "pg/exec/validate.h"
#include "pg/types/arguments.h"

typedef struct Call {
    FunctionCallInfo fcinfo;
    DetectCursor *cursor;
} Call;

static bool put_result(void *context, Datum *values, bool *nulls)
{
    const ReturnSetInfo *result = context;
    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    return true;
}

/* Where the planner has not put its own node in the function's place. */
static Datum return_solutions(FunctionCallInfo fcinfo, Request request)
{
    Results *results = results_new(&request, true);
    InitMaterializedSRF(fcinfo, 0);
    results_pull(results, put_result, fcinfo->resultinfo);
    results_close(results);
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

SQL_FUNCTION(predrel_match)
{
    return return_solutions(fcinfo, request_from_match(fcinfo));
}

SQL_FUNCTION(predrel_match_episodes)
{
    return return_solutions(fcinfo, request_from_match_episodes(fcinfo));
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
                {span_datum(interval_as_container(interval))},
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
