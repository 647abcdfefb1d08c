/* Writes solutions to predrel_live.<spec>, as the spec's owner. */
#pragma once

#include "pg/rows/solution_row.h"

#include "storage/lockdefs.h"
#include "utils/tuplestore.h"

typedef struct LiveTable {
    const char *spec;
    const char *name; /* qualified and quoted */
    Oid owner;
    Oid relation;
    Oid solution_ids;
    SPIPlanPtr insert, update, withdraw;
    SolutionRow *row;          /* the solution at hand */
    TupleDesc row_description; /* with solution_id */
} LiveTable;

/* Solutions that SQL can read as the table "solutions": detect's columns, and solution_id. */
typedef struct SolutionBuffer {
    const LiveTable *table;
    ResourceOwner owner;
    Tuplestorestate *rows; /* NULL until the first */
} SolutionBuffer;

enum { SOLUTION_ID = SOLUTION_COLUMNS };

/* Takes the solution in the table's row. */
void solution_buffer_put(SolutionBuffer *buffer, int64 solution_id);
/* Calls `use` for each, in order. */
void solution_buffer_walk(SolutionBuffer *buffer,
                          void (*use)(void *context, TupleTableSlot *solution), void *context);
void solution_buffer_clear(SolutionBuffer *buffer);
/* Within an SPI connection. */
void solution_buffer_register(const SolutionBuffer *buffer);

/* InvalidOid if the spec has none. */
Oid live_table_find(const char *spec);
/* Finds the table, and plans the statements. */
void live_table_prepare(LiveTable *table, const char *spec, Oid owner, const Pattern *pattern);
void live_table_release(LiveTable *table);
/* Locks it, since statements find it by name. Returns why it can't be used, or NULL. */
const char *live_table_hold(const LiveTable *table, LOCKMODE mode);
int64 live_table_next_id(const LiveTable *table);

/* The owner's triggers and constraints run in these. Their errors show a writer none of the row. */
void live_table_insert(const LiveTable *table, SolutionBuffer *solutions);
/* Gives each solution its spans and ids. */
void live_table_update(const LiveTable *table, SolutionBuffer *solutions);
void live_table_withdraw(const LiveTable *table, int64 solution_id);
