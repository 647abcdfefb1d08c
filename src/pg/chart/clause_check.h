/* Tries one clause alone, on the rows of the whole spec, to see whether it ever holds. */
#pragma once

#include "pg/exec/detect_cursor.h"

typedef struct Trial {
    const Clause *clause;
    Detector *detector;
    bool held;
    int64 *neighbours; /* if it has not held: how often an a stood in each set of relations to its
                          nearest b */
} Trial;

/* On the cursor's current key. A new one has only its clause. */
void trial_run(Trial *trial, DetectCursor *cursor);
