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
/* Whether a monitor has a trigger on the table for this event, such as TRIGGER_TYPE_DELETE. */
bool is_watched(Oid table, int event);
