/* A monitor, compiled from its row in predrel._monitor, and kept while nothing changes. */
#pragma once

#include "pg/common/guard.h"
#include "pg/live/catalog/live_table.h"
#include "pg/live/catalog/monitor_row.h"
#include "pg/live/catalog/watched.h"

#include "core/pattern/plan.h"

/* The last advance, as the monitor's row had it. */
typedef struct KnownAdvance {
    Moment time;
    RowWitness row;
} KnownAdvance;

typedef struct Monitor {
    MemoryContext context;
    bool is_valid;
    List *relations; /* those whose change makes it invalid; the first is predrel._monitor */
    List *types;     /* likewise, as hashes of the system cache */

    MonitorRow stored;

    /* If it has a fault, such as a dropped column, it has none of the rest. */
    const char *fault;
    const Spec *spec;
    const PatternPlan *plan;
    const Binding *binding;
    SlotSet processes; /* those whose rows it uses */
    Watched *watched;  /* by source */
    /* Until there is something to report, its work is the same for any role and any settings. */
    bool is_impersonal;
    LiveTable live;
    struct Applier *idle_applier; /* left by an earlier commit, or NULL */
    KnownAdvance *advance;
    Moment *oldest; /* by source: predrel._oldest is known to go back at least this far */
} Monitor;

/* NULL if the spec has no monitor. The result lasts until the transaction ends. */
Monitor *monitor_find(const char *name);
/* The same, with an error unless it exists, works and belongs to the current role. */
Monitor *monitor_require(const char *name);
