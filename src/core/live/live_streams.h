/* Decides how far each stream of a key is complete, and has the streams act on those rows. */
#pragma once

#include "core/live/live_driver.h"

Horizon live_stream_horizon(const LiveDriver *driver, int process);
void live_settle_stream(LiveDriver *driver, int process);
/* Has all streams and the flow act on all that they can. */
void live_settle(LiveDriver *driver);

/* Returns the first start that is not late, given the last advance. */
Moment live_admits(LiveDriver *driver, int process, Moment advanced);
/* After a feed, returns the first start that is late for none of the key's own streams. */
Moment live_horizon(const LiveDriver *driver);
/*
 * Finds the streams that have acted further than they would now, under an earlier lateness or skew.
 * The others get MOMENT_PAST. A replay that stopped short of these floors would take alarms back.
 */
void live_find_floors(LiveDriver *driver, Moment advanced, Moment *floors);
/* Whether all streams have acted on their rows up to this time. */
bool live_has_settled(const LiveDriver *driver, Moment time);
/* The driver has had no row and no promise about a time after the one that this returns. */
Moment live_cut(const LiveDriver *driver);
/* Takes all rows that end after `time` for ongoing. */
void live_forget_ends(LiveDriver *driver, Moment time);
/* Returns the first end after `time` of a row that waits, or MOMENT_FUTURE. */
Moment live_first_end_after(const LiveDriver *driver, Moment time);
/* Finds the newest sample of a signal without a finish. Returns false if its value is not known. */
bool live_last_sample(LiveDriver *driver, int process, Row *sample);
