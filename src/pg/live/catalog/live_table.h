/* Writes solutions to predrel_live.<spec>, as the spec's owner. */
#pragma once

#include "pg/catalog/spec.h"
#include "pg/rows/solution_row.h"

#include "storage/lockdefs.h"
#include "utils/tuplestore.h"

/* The columns of a buffer: detect's, and these. */
enum {
    SOLUTION_ID = SOLUTION_COLUMNS,
    SOLUTION_START,
    SOLUTION_FINISH,
    SOLUTION_SLOTS,
    BUFFER_COLUMNS
};

typedef enum LiveStatement {
    STATEMENT_INSERT,
    STATEMENT_UPDATE_NEWEST,
    STATEMENT_UPDATE,
    STATEMENT_WITHDRAW,
    STATEMENT_FIND,
    STATEMENT_READ_KEY,
    STATEMENT_READ_KEYLESS,
    STATEMENT_COUNT
} LiveStatement;

typedef struct LiveTable {
    const char *spec;
    const char *name; /* qualified and quoted */
    Oid owner;
    Oid relation;
    Oid solution_ids;
    const char **slot_names;
    SPIPlanPtr plans[STATEMENT_COUNT]; /* Each is NULL until its first use. */
    SolutionRow *row;
    TupleTableSlot *solution; /* the one at hand */
} LiveTable;

/* Solutions that SQL can read as a table. */
typedef struct SolutionBuffer {
    const LiveTable *table;
    ResourceOwner owner;
    Tuplestorestate *rows; /* NULL until the first */
} SolutionBuffer;

typedef void (*SolutionUser)(void *context, TupleTableSlot *solution);

/* Makes the table's row the solution at hand. */
void live_table_take_row(const LiveTable *table, Datum slots);
/* Likewise, from a row that begins with a buffer's columns. */
void live_table_take_slot(const LiveTable *table, const TupleTableSlot *solution);
/* Takes the solution at hand. */
void solution_buffer_put(SolutionBuffer *buffer, int64 solution_id);
/* Calls `use` for each, in order. */
void solution_buffer_walk(SolutionBuffer *buffer, SolutionUser use, void *context);
void solution_buffer_clear(SolutionBuffer *buffer);
/* Within an SPI connection. */
void solution_buffer_register(const SolutionBuffer *buffer, const char *name);

/* InvalidOid if the spec has none. */
Oid live_table_find(const char *spec);
/* Finds the table, and checks its owner and columns. */
void live_table_prepare(LiveTable *table, const Spec *spec, Oid owner);
void live_table_release(LiveTable *table);
/* Locks it, since statements find it by name. Returns why it can't be used, or NULL. */
const char *live_table_hold(const LiveTable *table, LOCKMODE mode);

/* The owner's triggers and constraints run in these. Their errors show a writer none of the row. */
void live_table_insert(const LiveTable *table, SolutionBuffer *solutions);
/* False if the owner has deleted it. */
bool live_table_update(const LiveTable *table, const TupleTableSlot *solution);
void live_table_withdraw(const LiveTable *table, int64 solution_id);
/* Whether that is what is deleting from this table. */
bool live_table_is_withdrawing(Oid relation);

/* These call `use` for the row, or for each ongoing one. */
void live_table_find_row(const LiveTable *table, int64 solution_id, SolutionUser use,
                         void *context);
void live_table_walk_ongoing(const LiveTable *table, SolutionUser use, void *context);
/*
 * Returns the rows of a key that go on, and those that finish between two times. `key` can be 0.
 * The caller pins the search path.
 */
SolutionBuffer live_table_read_key(const LiveTable *table, Datum key, Moment first, Moment last);
bool live_table_has_rows(const LiveTable *table);
/* Fills start, finish and slots in the rows that an earlier release wrote without them. */
void live_table_complete_rows(const LiveTable *table, const Spec *spec);
