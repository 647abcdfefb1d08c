/* The columns that a trigger keeps of a row, and the spec's expressions over them. */
#pragma once

#include "pg/scan/binding.h"

typedef struct Watched {
    const Source *source;
    List *columns;            /* the variables that its expressions use */
    Expressions *expressions; /* by process, over those columns */
    TupleTableSlot *slot;
    struct Extractor *extractor;
    bool is_built_in;   /* it calls only PostgreSQL's own functions */
    bool is_impersonal; /* only operators and casts that no role, path or setting affects */
} Watched;

/* By source. */
Watched *watch_sources(const Binding *binding);
/*
 * One trigger of each kind serves all monitors of a table. This returns its name, or NULL. The
 * suffix is "write", "move" or "truncate". A dump of an earlier release brings one for each
 * monitor, of which only the first by name acts.
 */
const char *acting_trigger(Relation table, const char *suffix);
