/* Wakes the key that an applier visits, and lets it fall asleep again if it can. */
#pragma once

#include "pg/live/repair/applier.h"

/*
 * A call that visits a key outside a commit locks its sleep record, as a commit does before it
 * locks the state. Returns false if another transaction has the record and `waits` is false.
 */
bool key_sleep_lock(Applier *applier, const char *identity, bool waits);
/* Reads what the key has slept through, and moves its present there. */
void key_sleep_begin_waking(Applier *applier);
/* Gives those readings to the driver, which has just loaded the key. */
void key_sleep_catch_up(Applier *applier);
/* Follows the feed. Returns whether the key falls asleep, and then sets its due time. */
bool key_sleep_try(Applier *applier);
/* Tells the writers of the key how the visit has ended. */
void key_sleep_publish(Applier *applier);
/* Ends a step. If that has woken keys without their records, it has all writers wake the monitor.
 */
void key_sleep_end_step(const MonitorStep *step);
/* Returns how far the skipped readings move the horizon of a sleeping key, or MOMENT_PAST. */
Moment key_sleep_horizon(const MonitorRow *monitor, const char *identity);
