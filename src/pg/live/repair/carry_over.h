/* An edit replays a key from the rows that are left. This gives it what the purged ones had added.
 */
#pragma once

#include "pg/live/repair/applier.h"

/*
 * For a new driver, while the key still has its checkpoints: running totals that the edit left
 * alone go on from what they were at the start of the history.
 */
void carry_over_totals(Applier *applier, const bytea *old_state);
/* Signals that it left alone, and whose rows are all gone, keep their last values. */
void carry_over_purged_values(Applier *applier, const bytea *old_state);
