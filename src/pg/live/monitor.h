/* A monitor, compiled from its row in predrel._monitor, and kept while nothing changes. */
#ifndef PREDREL_MONITOR_H
#define PREDREL_MONITOR_H

#include "pg/source/binding.h"

#include "executor/spi.h"

enum {
    MONITOR_SPEC = 1,
    MONITOR_ID,
    MONITOR_OWNER,
    MONITOR_DEFINITION,
    MONITOR_SOURCES,
    MONITOR_TYPES,
    MONITOR_LATENESS,
    MONITOR_SKEW,
    MONITOR_QUEUED,
    MONITOR_TRIGGERS,
    MONITOR_NOTIFY,
    MONITOR_DELAY,
    MONITOR_DEPTH,
    MONITOR_ADVANCED,
    MONITOR_RESTORED,
};

/* One source, as a trigger sees it. */
typedef struct Watched {
    const Source *source;
    List *columns;            /* the variables that its expressions use */
    Expressions *expressions; /* by process, over those columns */
    TupleTableSlot *slot;
    struct Extractor *extractor;
    bool is_built_in; /* it calls only PostgreSQL's own functions */
} Watched;

typedef struct Monitor {
    MemoryContext context;
    bool is_valid;
    List *relations; /* those whose change makes it invalid */

    const char *name;
    int32 id;
    Oid owner;
    Duration lateness;
    Duration skew;  /* or UNBOUNDED */
    Duration delay; /* or UNBOUNDED */
    bool is_queued;
    bool has_triggers;
    bool notifies;
    bool was_restored;
    int depth;
    Oid sources[MAX_SLOTS];

    /* If it has a fault, such as a dropped column, it has none of the rest. */
    const char *fault;
    const Spec *spec;
    const PatternPlan *plan;
    const Binding *binding;
    Watched *watched; /* by source */
    Oid live_table;
    Oid solution_ids;
    SPIPlanPtr insert;
    SPIPlanPtr update;
    struct SolutionRow *row;
} Monitor;

/* NULL if the spec has no monitor. The result lasts until the transaction ends. */
Monitor *monitor_find(const char *name);
/* The same, with an error unless it exists, works and belongs to the current role. */
Monitor *monitor_require(const char *name);
/* The newest version of its row, as a copy; NULL if there is none. */
HeapTuple monitor_read_row(Relation table, const char *name);

/* watch.c */

/* Raises an error unless a monitor could keep its promises for this spec. */
void monitor_check(const Binding *binding, const PatternPlan *plan, bool has_triggers);
/* The types of keys and ids, which stored state depends on. */
char *monitor_describe_types(const Binding *binding);
Watched *watch_sources(const Binding *binding);

/* privilege.c */

typedef struct Caller {
    Oid user;
    int security;
    int level;
} Caller;

/* Until become_caller, or the end of the (sub)transaction. `spec` may be NULL. */
Caller become_role(Oid role, const Spec *spec);
void become_caller(Caller caller);
/* Runs our own SQL as the extension's owner. Its result must be passed by value. */
Datum call_as_extension(const char *sql, int count, Oid *types, Datum *values, const char *nulls);
/*
 * Runs `work` in a subtransaction. Returns its error, or NULL. A cancel, and whatever else a second
 * try could cure, is not caught.
 */
ErrorData *attempt(void (*work)(void *context), void *context);

#endif
