/* Shows the detector what a key's streams know, and reports the solutions that are new or changed.
 */
#pragma once

#include "core/live/live_driver.h"

void live_report(LiveDriver *driver, const Solution *solution);
/* The driving loop calls these two before and after each search. */
void live_foresee(Producer *producer);
void live_retract(Producer *producer, Moment searched_through);
/* Makes the open intervals anew, and begins a search. */
void live_show_streams(LiveDriver *driver);
void live_back_up_search(LiveDriver *driver);
void live_undo_search(LiveDriver *driver);
void live_end_search(LiveDriver *driver, Moment through);
