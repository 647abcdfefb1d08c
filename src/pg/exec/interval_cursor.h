#pragma once

#include "pg/exec/detect_cursor.h"

/* The intervals of one process for the current key, in order of their first rows. */
typedef struct IntervalCursor {
    Feeder *feeder;
    int process;
    Lane lane;
    int next;
} IntervalCursor;

/* A zeroed cursor is new. A used one can be opened again, in the same visit. */
void interval_cursor_open(IntervalCursor *cursor, const Survey *survey, int process);
/* NULL after the last. Valid until the next call. */
const TimeInterval *interval_cursor_next(IntervalCursor *cursor);
void interval_cursor_close(IntervalCursor *cursor);
