/*
 * Detection across keys, with parallel workers. Each process takes the next key that nobody has,
 * and writes its solutions to a file. The leader then reads them back in the order of the keys, so
 * the rows are those that it would have found alone.
 */
#pragma once

#include "pg/exec/detect_cursor.h"

typedef struct ParallelKeys ParallelKeys;

/* For a cursor that has just been opened. NULL if it had better go on alone. */
ParallelKeys *parallel_keys_detect(DetectCursor *cursor);
/* In place of cursor_next_row. */
SolutionRow *parallel_keys_next(ParallelKeys *keys);
/* Before the cursor is closed. */
void parallel_keys_close(ParallelKeys *keys);
