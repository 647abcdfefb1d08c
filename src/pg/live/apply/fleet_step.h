/*
 * One step of a monitor whose spec has OVER. It goes through the keys of each group twice.
 *
 * 1. It gathers what each key gives to the aggregates, from the time up to which those are settled.
 *    If a row has changed an earlier time, it gathers again from there, by replaying every key.
 * 2. It feeds the group's own state, and then each key, with the aggregates as one more input. If
 *    settled values have changed, that is a repair.
 */
#pragma once

#include "pg/live/repair/applier.h"

/*
 * All keys must be locked. `retired` is the identity of a key to retire, or NULL. Returns whether
 * the monitor has that key.
 */
bool fleet_step(Applier *applier, const char *retired);
/* After a rebuild of all keys, deletes what is stored of other groups than those with these names.
 */
void fleet_forget_other_groups(const Monitor *monitor, List *groups);
