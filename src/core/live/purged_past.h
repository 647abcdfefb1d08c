/*
 * For replaying a log whose oldest rows have been deleted. What the monitor still knows of those
 * rows is put back, and solutions that could rest on the rest are told apart.
 */
#pragma once

#include "core/live/live_driver.h"

typedef struct PurgedPast {
    Moment before[MAX_SLOTS]; /* by process: any rows that started earlier are gone */
    SlotSet purged;           /* the processes that are known to have had such rows */

    /* For the current key. */
    bool doubts_remnants;        /* the same spec has seen the whole of each interval */
    Moment settled;              /* solutions that end before this have had their chance */
    Moment sure_from[MAX_SLOTS]; /* by process: later intervals don't depend on the past */
} PurgedPast;

/* Before feeding: puts back a finished interval of a solution, unless its rows are still there. */
bool purged_past_recall(const PurgedPast *past, LiveDriver *driver, int process,
                        TimeInterval interval);
/* After that: the same for all that `old` keeps, also what is open. No horizon comes back past
 * `now`. Returns whether the key had any of its own. */
bool purged_past_recall_state(const PurgedPast *past, LiveDriver *driver, const LiveDriver *old,
                              Moment now);
/* Sets `sure_from`, from the key's first rows. */
void purged_past_survey(PurgedPast *past, const Pattern *pattern, RowReader *rows,
                        SlotSet with_rows);
/* Whether a new solution may be there only because rows are gone. The slots in `unseen` begin with
 * a row that the monitor has missed, so they are not what is left of an interval that it had. */
bool purged_past_doubts(const PurgedPast *past, const PatternPlan *plan, const Solution *solution,
                        SlotSet unseen);
