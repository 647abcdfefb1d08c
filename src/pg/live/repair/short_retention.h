/*
 * Retention that keeps rows for less time than the monitor's history. It deletes a stream's oldest
 * rows, and such a DELETE withdraws nothing: the key's history then begins after those rows.
 */
#pragma once

#include "pg/live/repair/applier.h"

/* Returns the processes whose deleted rows are retention for the key at hand. */
SlotSet take_short_retention(Applier *applier);
