/* What a batch function asks of a spec. */
#pragma once

#include "pg/catalog/spec.h"

#include "utils/array.h"

#include "core/detect/detector.h"

typedef struct Request {
    const Spec *spec;
    DetectorOptions search; /* only the rows that solutions with these ends need are read */
    bool reads_all_times;   /* or all rows, whatever the ends */
    SlotSet processes;
    ArrayType *keys; /* of text; NULL for all */
    Moment as_of;    /* or MOMENT_FUTURE */
    int64 max_solutions;
} Request;

/* For everything, in the spec's mode. */
static inline Request request_for(const Spec *spec)
{
    return (Request){spec,
                     {spec->mode, .first_end = MOMENT_PAST, .last_end = MOMENT_FUTURE,
                      .memory = (size_t)work_mem * 1024 / 4},
                     spec->layout != LAYOUT_LOCAL,
                     first_slots(spec_process_count(spec)),
                     NULL,
                     MOMENT_FUTURE,
                     INT64_MAX};
}
