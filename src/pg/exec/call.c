#include "pg/exec/call.h"

#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/types/arguments.h"

/* Only a stored spec has its options here. A shard is also told what time it is. */
enum { LAST_AS_OF, LAST_MAYBE, LAST_MAX_SOLUTIONS, LAST_ENDED, LAST_OPTIONS, LAST_NOW };

static const Spec *stored_spec(FunctionCallInfo fcinfo, int as_of)
{
    const int options = as_of + LAST_OPTIONS;
    /* Until the update, the call has fewer arguments. */
    extension_require_current();
    return spec_load_with_options(required_text(fcinfo, 0, "spec"),
                                  PG_ARGISNULL(options) ? NULL : PG_GETARG_JSONB_P(options));
}

static void take_as_of(FunctionCallInfo fcinfo, int n, Request *request)
{
    const Spec *spec = request->spec;
    request->as_of = optional_moment(fcinfo, n, MOMENT_FUTURE);
    if (spec->flow && !PG_ARGISNULL(n) && !moment_is_finite(request->as_of))
        FOR_EACH (node, spec->flow->nodes)
            if (node->kind == FLOW_CALENDAR)
                RAISE(
                    FAULT_INVALID,
                    psprintf("period() needs a finite as_of, not %s", moment_print(request->as_of)),
                    .hint = "Use now(), or leave it out.");
}

/* All these functions end with the same arguments, from the place `as_of` on. */
static Request request_from_call(FunctionCallInfo fcinfo, const Spec *spec, const char *mode,
                                 int as_of)
{
    Request request = request_for(spec);
    request.search.mode = mode ? mode_from_name(mode) : spec->mode;
    request.search.maybe = !PG_ARGISNULL(as_of + LAST_MAYBE) && PG_GETARG_BOOL(as_of + LAST_MAYBE);
    take_as_of(fcinfo, as_of, &request);
    if (!PG_ARGISNULL(as_of + LAST_MAX_SOLUTIONS))
        request.max_solutions = PG_GETARG_INT64(as_of + LAST_MAX_SOLUTIONS);
    if (request.max_solutions < 0)
        RAISE(FAULT_INVALID,
              psprintf("max_solutions must not be negative: " INT64_FORMAT, request.max_solutions),
              .hint = "Leave it out to get them all.");
    if (!PG_ARGISNULL(as_of + LAST_ENDED))
        request.age = PG_GETARG_BOOL(as_of + LAST_ENDED) ? LOG_OVER : LOG_CURRENT;
    if (request.age == LOG_OVER && !PG_ARGISNULL(as_of))
        RAISE(FAULT_INVALID, "as_of says that the log goes on, but ended says that it is over",
              .hint = "Give only one of them.");
    if (!PG_ARGISNULL(as_of))
        request.age = LOG_OVER;
    if (PG_NARGS() > as_of + LAST_NOW)
        request.now = optional_moment(fcinfo, as_of + LAST_NOW, request.now);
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
    Request request =
        request_from_call(fcinfo, stored_spec(fcinfo, 5), optional_text(fcinfo, 1), 5);
    Moment since = optional_moment(fcinfo, 2, MOMENT_PAST);
    Moment until = optional_moment(fcinfo, 3, MOMENT_FUTURE);
    check_window(since, until);
    request.search.first_end = since;
    request.search.last_end = PG_ARGISNULL(3) ? MOMENT_FUTURE : moment_previous(until);
    request.keys = PG_ARGISNULL(4) ? NULL : PG_GETARG_ARRAYTYPE_P(4);
    return request;
}

Request request_from_samples(FunctionCallInfo fcinfo)
{
    Request request = request_for(spec_load(required_text(fcinfo, 0, "spec")));
    request.search.mode = MODE_ALL;
    request.search.first_end = request.since = optional_moment(fcinfo, 2, MOMENT_PAST);
    request.until = optional_moment(fcinfo, 3, MOMENT_FUTURE);
    check_window(request.since, request.until);
    request.keys = PG_ARGISNULL(4) ? NULL : PG_GETARG_ARRAYTYPE_P(4);
    take_as_of(fcinfo, 5, &request);
    request.age = PG_ARGISNULL(5) ? LOG_UNTESTED : LOG_OVER;
    return request;
}

const Spec *spec_of_process(const Spec *whole, const char *name)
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
    const Spec *spec = stored_spec(fcinfo, 6);
    const char *process = optional_text(fcinfo, 4);
    Request request = request_from_call(fcinfo, process ? spec_of_process(spec, process) : spec,
                                        optional_text(fcinfo, 5), 6);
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

static Request request_for_match(FunctionCallInfo fcinfo, bool is_for_episodes)
{
    const Spec *spec =
        spec_for_match(required_text(fcinfo, 0, "pattern"), required_text(fcinfo, 1, "query"),
                       PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3), is_for_episodes);
    Request request = request_from_call(fcinfo, spec, optional_text(fcinfo, 2), 4);
    request.is_for_episodes = is_for_episodes;
    return request;
}

Request request_from_match(FunctionCallInfo fcinfo)
{
    return request_for_match(fcinfo, false);
}

Request request_from_match_episodes(FunctionCallInfo fcinfo)
{
    return request_for_match(fcinfo, true);
}
