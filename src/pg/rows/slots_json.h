/* The column "slots" of an episode. It reads the same whatever the settings. */
#pragma once

#include "pg/rows/evaluator.h"

#include "core/detect/detector.h"

/* `evaluator` is NULL if the spec has no flow. `lanes` go by process, and `names` by slot. */
Jsonb *slots_json(const Spec *spec, const char *const *names, const Solution *solution,
                  const Lane *lanes, const IdStore *ids, HostEvaluator *evaluator);
/* One for each slot, and no two alike. */
const char **slot_names(const Pattern *pattern);

/*
 * Drivers and dashboards fail on a time outside the years 1 to 9999, infinity included. So results
 * show an earlier start and a later finish as NULL. A day is left for the reader's time zone.
 */
#define FIRST_READABLE_TIME (INT64CONST(-730118) * USECS_PER_DAY)    /* 0001-01-02 */
#define LAST_READABLE_TIME (INT64CONST(2921939) * USECS_PER_DAY - 1) /* the end of 9999-12-30 */

static inline NullableDatum readable_start(Moment start)
{
    return (NullableDatum){Int64GetDatum(min64(start, LAST_READABLE_TIME)),
                           start < FIRST_READABLE_TIME};
}

static inline NullableDatum readable_finish(Moment finish)
{
    return (NullableDatum){Int64GetDatum(max64(finish, FIRST_READABLE_TIME)),
                           finish > LAST_READABLE_TIME};
}
