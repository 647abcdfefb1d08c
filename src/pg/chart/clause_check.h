/* Tries one clause alone, on the rows of the whole spec, to see whether it ever holds. */
#pragma once

#include "pg/exec/detect_cursor.h"

typedef struct Trial {
    RowReader rows;
    RowReader *whole;
    int original[MAX_SLOTS]; /* by process */
    const Clause *clause;
    Feeder *feeder;
    Detector *detector;
    bool held;
    int64 *neighbours; /* if it has not held: how often an a stood in each set of relations to its
                          nearest b */
} Trial;

/* In a visit. A new trial has only its clause. `context` keeps its counts. */
void trial_run(Trial *trial, const Survey *survey, MemoryContext context);
