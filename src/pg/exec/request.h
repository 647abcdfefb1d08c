/* What a batch function asks of a spec. */
#pragma once

#include "pg/scan/load.h"

#include "access/xact.h"
#include "utils/array.h"

#include "core/detect/detector.h"

typedef struct Request {
    const Spec *spec;
    DetectorOptions search; /* only the rows that solutions with these ends need are read */
    bool reads_all_times;   /* or all rows, whatever the ends */
    SlotSet processes;      /* those whose rows are read */
    ArrayType *keys;        /* of text; NULL for all */
    Moment as_of;           /* or MOMENT_FUTURE */
    int64 max_solutions;
    LogAge age; /* without as_of */
    Moment now;

    /* For episodes: they have slots, and their spans share time with since .. until. */
    bool is_for_episodes;
    bool skips_slots; /* The query does not read them. */
    Moment since;
    Moment until;
    const char *process; /* if the spec is that one's intervals alone */
    SlotSet signals;     /* This has the process whose samples are wanted, in place of solutions. */
} Request;

/* For everything, in the spec's mode. */
static inline Request request_for(const Spec *spec)
{
    return (Request){spec,
                     {spec->mode, .first_end = MOMENT_PAST, .last_end = MOMENT_FUTURE,
                      .memory = (size_t)work_mem * 1024 / 4},
                     spec->layout != LAYOUT_LOCAL && !spec->is_on_citus,
                     flow_plan_processes(spec->flow, pattern_members(spec->pattern)) &
                         ~spec->computed,
                     NULL,
                     MOMENT_FUTURE,
                     INT64_MAX,
                     .age = LOG_UNTESTED,
                     .now = GetCurrentTransactionStartTimestamp(),
                     .since = MOMENT_PAST,
                     .until = MOMENT_FUTURE};
}

/* From 1 at the least work_mem, which is how the tests reach every seam between two steps. */
static inline int within_work_mem(int most)
{
    const int multiple = Min(work_mem / 64, most);
    return (int)Min(most, (int64)multiple * multiple * multiple);
}
