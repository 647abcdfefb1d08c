/* The finished rows that the owner has deleted from a maintained live table. A repair that finds
 * the same solution leaves it out. */
#pragma once

#include "pg/live/catalog/monitor_row.h"

/* It no longer holds as it was. */
void dismissal_forget(const MonitorRow *monitor, int64 solution_id);
/* Gives it the measures that have come in. False if it is not dismissed. */
bool dismissal_update(const MonitorRow *monitor, const TupleTableSlot *solution);
