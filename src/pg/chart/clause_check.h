/* Tries one clause alone, on the rows of the whole spec, to see whether it ever holds. */
#pragma once

#include "pg/exec/detect_cursor.h"

typedef struct ClauseCheck {
    const Clause *clause;
    Detector *detector;
    bool held;
    int64 *neighbours; /* if it has not held: how often an a stood in each set of relations to its
                          nearest b */
} ClauseCheck;

/* On the cursor's current key. A new one has only its clause. */
void clause_check_run(ClauseCheck *check, DetectCursor *cursor);
