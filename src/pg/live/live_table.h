/* Writes solutions to predrel_live.<spec>, as the spec's owner. */
#ifndef PREDREL_LIVE_TABLE_H
#define PREDREL_LIVE_TABLE_H

#include "pg/live/monitor.h"
#include "pg/query/solution_row.h"

#include "utils/tuplestore.h"

/* Solutions that SQL can read as the table "solutions": detect's columns, and solution_id. */
typedef struct SolutionBuffer {
    Tuplestorestate *rows; /* NULL while it is empty */
    TupleDesc description;
} SolutionBuffer;

void solution_buffer_put(SolutionBuffer *buffer, SolutionRow *row, int64 solution_id);
/* Within an SPI connection. */
void solution_buffer_register(SolutionBuffer *buffer, const SolutionRow *row);

/* Finds the table, and plans the statements. */
void live_table_prepare(Monitor *monitor);
/* Empties the buffer. */
void live_table_insert(const Monitor *monitor, SolutionBuffer *buffer);
/* Gives a solution the spans and ids that are in the monitor's row. */
void live_table_update(const Monitor *monitor, int64 solution_id);

#endif
