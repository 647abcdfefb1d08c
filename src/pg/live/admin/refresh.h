/* Takes up what has changed about a monitor, forgets why it was stale, and rebuilds it. */
#pragma once

#include "pg/live/apply/rebuild.h"

typedef struct Refresh {
    Datum types;          /* These are the types that the spec has now. */
    Rebuild rebuild;      /* The caller sets only `has_since`, `since` and `is_first`. */
    ArrayType *keys;      /* This is a text[], or NULL. */
    Work change_settings; /* This is called while the writers are shut off, unless it is NULL. */
    void *context;
} Refresh;

/* Returns the number of new solutions. */
int64 monitor_refresh(Monitor *monitor, const Refresh *refresh);
/* The same for a monitor that has no state yet. It returns the live table. */
Oid monitor_catch_up(const char *name);
