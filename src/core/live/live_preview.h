/*
 * A preview runs a driver on from what it has settled to the key's present, searches, and takes all
 * of that back but for what it has reported. So passing time settles nothing.
 */
#pragma once

#include "core/live/live_driver.h"

void live_preview(LiveDriver *driver);
/* After live_keep_flow, has the streams act as they would after an advance to `time`. */
void live_run_on(LiveDriver *driver, Moment time);
/* Takes that back, except in the flow, which is restored when it is next needed. */
void live_take_back(LiveDriver *driver);
/* After a preview, returns whether the time since the newest row has changed no solution. */
bool live_shows_newest_row(LiveDriver *driver);
/* After a preview, returns a time up to `limit` before which no solution changes without a row. */
Moment live_next_change(LiveDriver *driver, Moment limit);
/*
 * After a preview, returns what the clock will show when the key's solutions next change without a
 * new row, or a time before that. MOMENT_FUTURE means never. It returns `known` if that is no
 * later.
 */
Moment live_next_due(LiveDriver *driver, Moment known);
