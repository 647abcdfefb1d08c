/* What the view predrel.progress shows. */
#pragma once

#include "pg/catalog/spec.h"

typedef enum Phase { PHASE_IDLE, PHASE_READING, PHASE_WAITING, PHASE_DETECTING } Phase;

typedef struct Progress {
    Phase phase;
    int64 rows;
    int64 solutions;
} Progress;

/* spec_run, as a detection that can be watched. One inside another counts towards the outer. */
void progress_run(const Spec *spec, void (*work)(void *context), void *context);
/* The same for one that comes in steps. It starts zeroed, and is shown only during a step. */
void progress_resume(Progress *progress, const Spec *spec, void (*work)(void *context),
                     void *context);
void progress_set_phase(Phase phase);
void progress_add_rows(int64 count);
void progress_add_solutions(int64 count);
