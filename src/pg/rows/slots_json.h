/* The column "slots" of an episode. It reads the same whatever the settings. */
#pragma once

#include "pg/rows/evaluator.h"

#include "core/detect/detector.h"

/* `evaluator` is NULL if the spec has no flow. `lanes` go by process, and `names` by slot. */
Jsonb *slots_json(const Spec *spec, const char *const *names, const Solution *solution,
                  const Lane *lanes, const IdStore *ids, HostEvaluator *evaluator);
/* One for each slot, and no two alike. */
const char **slot_names(const Pattern *pattern);

/* The latest end, or NULL while it is ongoing. */
static inline NullableDatum span_finish(const Span *span)
{
    return (NullableDatum){Int64GetDatum(span->end_hi), span_end_is_open(span)};
}
