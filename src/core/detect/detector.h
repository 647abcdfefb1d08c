/* The one detector, for the intervals of one key. README.md explains it, and core/drive/driver.c
 * runs it. */
#pragma once

#include "core/detect/stage.h"

Detector *detector_new(const PatternPlan *plan, const DetectorOptions *options, Lane *lanes);
/* Makes it ready for another key. */
void detector_reset(Detector *detector);
/* Begins a search of the ends up to `through`. Unless the detector revisits, the lanes must be
 * complete up to there plus their lookahead. */
void detector_begin(Detector *detector, Moment through);
/* Valid until the next call. After the last it returns NULL, and forgets what no later solution can
 * use. */
const Solution *detector_next(Detector *detector);
/* Has the solution just returned count for nothing, so that mode `first` looks for another. */
void detector_decline(Detector *detector);

/* The value from a solution's first start to its last end. */
Span solution_span(const Solution *solution, int slot_count);
/* Lengthens the solution's span as interval_as_container does. */
Span solution_as_container(const Solution *solution, int slot_count, Span span);
