/* The coordinator's side of a distributed spec. The connections are handled in SQL, by dblink or
 * Citus. */
#pragma once

#include "pg/scan/load.h"

#include "utils/tuplestore.h"

/* For the layout by key: calls predrel.detect on each shard. Returns a slot for the solutions, or
 * NULL if there are none. */
/* With `is_cut`, the shards may not read all rows of the keys that they name. */
TupleTableSlot *shards_detect(const Binding *binding, const char *arguments, bool is_cut,
                              Tuplestorestate *solutions, Tally *tally);
/* In place of load_sources, for either layout. Foreign servers apply only the upper cut of as_of.
 */
Load *shards_load(const Binding *binding, const Selection *selection);
/* An argument that each shard computes for itself. */
typedef struct OwnArgument {
    int place;
    const char *sql;
} OwnArgument;

/*
 * If the spec is distributed, makes the same call of one of our functions on every shard, and sets
 * `total` to the sum of what they return. `own` may be NULL.
 */
bool shards_forward(FunctionCallInfo fcinfo, const char *spec, const OwnArgument *own,
                    int64 *total);
