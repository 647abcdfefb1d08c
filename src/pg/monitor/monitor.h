/* A monitor, compiled from its row in predrel._monitor, and kept while nothing changes. */
#pragma once

#include "pg/common/guard.h"
#include "pg/common/own_table.h"
#include "pg/scan/binding.h"

#include "core/pattern/plan.h"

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
    List *relations; /* those whose change makes it invalid; the first is predrel._monitor */
    List *types;     /* likewise, as hashes of the system cache */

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
    Oid sources[MAX_SLOTS];
    Jsonb *definition;
    const char *stored_types; /* monitor_describe_types, when the state was made */
    List *settings;
    int depth; /* more than that of any monitor whose live table it reads */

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
    SPIPlanPtr withdraw;
    struct SolutionRow *row;
    TupleDesc row_description; /* with solution_id */
    Moment *oldest; /* by source: predrel._oldest is known to go back at least this far */
} Monitor;

/* NULL if the spec has no monitor. The result lasts until the transaction ends. */
Monitor *monitor_find(const char *name);
/* The same, with an error unless it exists, works and belongs to the current role. */
Monitor *monitor_require(const char *name);
/* All monitors, by depth and name. They have their settings, but are not compiled. */
List *monitor_list(void);
bool monitor_reads(const Monitor *monitor, Oid table);
/* Whether rows of the spec's own live table would come back to it, through these sources. */
bool monitor_would_loop(const char *name, const Oid *sources);

/* The order in which a commit takes their locks. */
static inline int monitor_compare(const Monitor *a, const Monitor *b)
{
    return a->depth != b->depth ? a->depth - b->depth : strcmp(a->name, b->name);
}

/* watch.c */

/* Raises an error unless a monitor could keep its promises for this spec. */
void monitor_check(const Binding *binding, const PatternPlan *plan, bool has_triggers);
/* For a monitor that is started or refreshed. One that runs already is not stopped for this. */
void monitor_check_new(const Binding *binding, bool has_triggers);
/* The types of keys and ids, which stored state depends on. */
char *monitor_describe_types(const Binding *binding);
Watched *watch_sources(const Binding *binding);
