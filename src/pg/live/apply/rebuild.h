/* Makes a monitor's state anew from its sources, and brings its live table into line. */
#pragma once

#include "pg/live/repair/retention.h"

typedef enum RebuildKind {
    REBUILD_WHOLE,  /* with what it knows of purged rows */
    REBUILD_PART,   /* some keys and solutions, for which the sources are the whole truth */
    REBUILD_HISTORY /* from the checkpoints at the start of a maintained monitor's history */
} RebuildKind;

typedef struct RebuildRequest {
    RebuildKind kind;
    Recollection recollection; /* for the whole */
    Moment since;              /* for a part; for the history, where that began */
    const Keys *keys;          /* for a part; NULL for all */
    Snapshot snapshot;         /* that under which the queue was drained, if it was */
    bool is_first;             /* only the episodes that are open count as changes */
} RebuildRequest;

/* Returns the number of new solutions. */
int64 monitor_rebuild(Monitor *monitor, const RebuildRequest *request);
