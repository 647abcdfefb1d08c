/* The parts of predrel.detect that a shard needs too. */
#pragma once

#include "pg/rows/solution_row.h"
#include "pg/exec/detect_cursor.h"

/* The context of the survey. */
typedef struct SolutionOutput {
    ReturnSetInfo *result;
    const Survey *survey;
    SolutionRow *row;
    Datum key; /* 0 until a row of this key needs it */
    int unreported;
} SolutionOutput;

/* For a call with detect's arguments. Its visit is survey_put_solutions. */
Survey *survey_for_detect(FunctionCallInfo fcinfo);
void survey_put_solutions(Survey *survey);
