/* Ends a row of a live table whose spec is no longer there to say how it ends. */
#pragma once

#include "pg/live/catalog/live_table.h"

/* Changes a virtual slot with a live row, so that whatever lasts longer ends at `time`. */
void clear_row_at(TupleTableSlot *row, Moment time);
