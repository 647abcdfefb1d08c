/* From bounds on the spans that a query wants, to the window of a request. */
#pragma once

#include "pg/exec/request.h"
#include "pg/types/relation_test.h"

/* Each bound is included. An end counts at its latest value, and a start at its earliest. */
typedef struct WantedTimes {
    Moment ends_from;
    Moment ends_by;
    Moment starts_by;
} WantedTimes;

#define WANTED_TIMES_ALL ((WantedTimes){MOMENT_PAST, MOMENT_FUTURE, MOMENT_FUTURE})

/* Adds what holds for every span that passes the test. */
void wanted_times_relate(WantedTimes *times, const RelationTest *test);
/* Afterwards the request gives the same solutions within the bounds, and perhaps fewer outside. */
void wanted_times_apply(WantedTimes times, Request *request);
