#include "pg/planner/wanted_times.h"

static bool never_after(Allen relations, Endpoint first, Endpoint second)
{
    for (int relation = 0; relation < ALLEN_COUNT; relation++)
        if ((relations & (1 << relation)) &&
            allen_ranks[relation][first] > allen_ranks[relation][second])
            return false;
    return true;
}

/* A possible relation holds for some true times, and a certain one for all, such as the latest. */
void wanted_times_relate(WantedTimes *times, const RelationTest *test)
{
    for (Endpoint bound = B_START; bound <= B_END; bound++) {
        const Moment earliest = bound == B_START ? test->other.start_lo : test->other.end_lo;
        const Moment latest = bound == B_START ? test->other.start_hi : test->other.end_hi;
        if (never_after(test->relations, bound, A_END))
            times->ends_from = max64(times->ends_from, test->certain ? latest : earliest);
        if (never_after(test->relations, A_START, bound))
            times->starts_by = min64(times->starts_by, test->certain ? earliest : latest);
        if (never_after(test->relations, A_END, bound) && test->certain)
            times->ends_by = min64(times->ends_by, earliest);
    }
}

/* A request takes one kind of upper bound. Every window stays longer than nothing. */
static void bound_from_above(WantedTimes times, Request *request)
{
    const Moment least = moment_next(max64(request->since, request->search.first_end));
    /* A shard is told the arguments of the function that was called, and no others. */
    const bool takes_ends = request->until == MOMENT_FUTURE &&
                            !(request->is_for_episodes && request->spec->layout == LAYOUT_KEY);
    /* In the other modes, a solution depends on those that end before it, or that yet may. */
    const bool ignores_later_ends = request->search.mode == MODE_ALL ||
                                    (request->as_of == MOMENT_FUTURE && request->age == LOG_OVER);
    if (takes_ends && ignores_later_ends && times.ends_by < MOMENT_MAX)
        request->search.last_end = min64(request->search.last_end, max64(times.ends_by, least));
    else if (request->search.last_end == MOMENT_FUTURE && request->search.mode == MODE_ALL)
        request->until =
            min64(request->until, max64(moment_next(min64(times.starts_by, times.ends_by)), least));
}

void wanted_times_apply(WantedTimes times, Request *request)
{
    bound_from_above(times, request);
    if (request->search.mode != MODE_ALL)
        return;
    const Moment from =
        moment_previous(min64(times.ends_from, min64(request->until, request->search.last_end)));
    request->search.first_end = max64(request->search.first_end, from);
    if (request->is_for_episodes)
        request->since = max64(request->since, from);
}
