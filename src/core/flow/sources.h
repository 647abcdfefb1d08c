/* The cells that are fed from outside: signals, rows and calendars. */
#pragma once

#include "core/flow/cell.h"

void source_start(FlowCell *cell, IdOrder ids);
/* The rows come in order, and a block has all or none of those with one start. */
void source_push(FlowCell *cell, const RowFormat *format, const RowBlock *block);
/* No row still to come starts before `next`. Unless it is finished, one starts there. */
void source_advance(FlowCell *cell, Moment next, bool is_finished);
/* Adds some periods. The first call begins with the one that contains `from`. */
void calendar_advance(FlowCell *cell, Tick from);
