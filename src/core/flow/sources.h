/* The cells that are fed from outside: signals, rows and calendars. */
#pragma once

#include "core/flow/cell.h"

#define PERIODS_AT_ONCE 64

/* What is known of the time from which the next row can start. */
typedef enum SourceOutlook { SOURCE_HAS_ROW, SOURCE_WAITS, SOURCE_FINISHED } SourceOutlook;

void source_start(FlowCell *cell);
/* The rows come in order, and a block has all or none of those with one start. */
void source_push(FlowCell *cell, const RowFormat *format, const RowBlock *block);
/* For a monitor. If it is ongoing, it lasts at least until the given time. */
void source_push_row(FlowCell *cell, const Row *row, Moment lasts_until);
/* All rows before `next` have been pushed, and none from there on. */
void source_advance(FlowCell *cell, Moment next, SourceOutlook outlook);
void source_code(ShapeCodec *shapes, FlowCell *cell);
/* Adds some periods. The first call begins with the one that contains `from`. */
void calendar_advance(FlowCell *cell, Tick from);
