/* A monitor, compiled from its row in predrel._monitor, and kept while nothing changes. */
#pragma once

#include "pg/common/guard.h"
#include "pg/live/catalog/live_table.h"
#include "pg/live/catalog/monitor_row.h"
#include "pg/live/catalog/plain_streams.h"

#include "core/pattern/plan.h"

typedef struct Monitor {
    MemoryContext context;
    bool is_valid;
    List *relations; /* those whose change makes it invalid */
    List *types;     /* likewise, as hashes of the system cache */

    MonitorRow stored;

    /* If it has a fault, such as a dropped column, it has none of the rest. */
    const char *fault;
    bool is_blocked; /* Its only fault is that another transaction has locked one of its sources. */
    const Spec *spec;
    const PatternPlan *plan;
    const Binding *binding;
    SlotSet processes;           /* those whose rows it uses */
    Watched *watched;            /* by source */
    const PlainStreams *streams; /* This is NULL unless all of them are plain. */
    /* Until there is something to report, its work is the same for any role and any settings. */
    bool is_impersonal;
    bool has_group_episodes;
    LiveTable live;
    struct Applier *idle_applier; /* left by an earlier commit, or NULL */
    bool is_in_use;               /* This backend has seen it in predrel._in_use. */
    bool is_needed_soon;          /* Otherwise its keys sleep, and it need not stay compiled. */
    int64 last_use;
} Monitor;

/* NULL if the spec has no monitor. The result lasts until the transaction ends. */
Monitor *monitor_find(const char *name);
/* The same for a writer, who waits only briefly for the sources of a monitor that can repair. */
Monitor *monitor_find_for_writer(const char *name);
/* The same, with an error unless it exists, works and belongs to the current role. */
Monitor *monitor_require(const char *name);
/* A poll calls this before its snapshot, to which a table that is then rewritten would look empty.
 */
void monitor_lock_sources(const Monitor *monitor);

/* Returns NULL if the monitor has a fault or no triggers, or if the process has no source. */
Watched *monitor_watched(const Monitor *monitor, int process);

static inline bool is_polled(const Monitor *monitor)
{
    return monitor->stored.poll != UNBOUNDED;
}
