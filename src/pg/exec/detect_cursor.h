/* Reads a spec's rows, and visits them key by key. Every batch function is a kind of visit. */
#pragma once

#include "pg/scan/load.h"

#include "utils/array.h"

#include "core/drive/batch_driver.h"

/* What a run saw, beside its solutions. */
typedef struct Tally {
    RowCounts counts[MAX_SLOTS];
    SlotSet conflicts; /* the processes with readings that disagree at one time */
    bool saw_all_rows;
    bool left_undecided;
    bool gave_up;
} Tally;

typedef struct Survey {
    const Spec *spec;
    const PatternPlan *plan;
    DetectorOptions options; /* only the rows that solutions with these ends need are read */
    bool reads_all_times;    /* or all rows, whatever the ends */
    SlotSet processes;
    ArrayType *keys; /* of text; NULL for all */
    bool has_as_of;
    Moment as_of;
    int64 solutions_left;
    void (*visit)(struct Survey *survey); /* runs under the spec's settings */
    void *context;

    /* For the visit. */
    const Binding *binding;
    Load *load;
    RunReader *reader;
    Feeder *feeder;
    Detector *detector;
    bool is_stopped;

    Tally tally;
    const char *near_names[MAX_SLOTS];
} Survey;

/* Of everything, in the spec's mode. */
Survey *survey_new(const Spec *spec, void (*visit)(Survey *survey), void *context);
void survey_run(Survey *survey);

/* In a visit: reports the key's solutions to `options.report`. */
void survey_detect(Survey *survey);
static inline bool survey_has_keys(const Survey *survey)
{
    return survey->binding->keyed & survey->processes;
}

/* In a visit: NULL without keys. */
char *survey_key(const Survey *survey);

/* notices.c */

/* A WARNING, and true, if the pattern can never hold. */
bool survey_warn_of_clash(const Survey *survey);
/* After the run: what the user should know about the rows and the answer. */
void survey_give_notices(const Survey *survey);
