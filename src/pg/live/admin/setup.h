/* The steps by which monitors are started, changed and refreshed. Tables and triggers are made in
 * SQL. */
#pragma once

#include "pg/live/apply/rebuild.h"

/* Has every backend compile its monitors anew. */
void setup_announce_change(void);
/* Keeps the spec from being edited until the transaction ends. Returns its owner. */
Oid setup_claim_spec(const char *name, const char *function);
void setup_require_read_committed(const char *function);
/* With the owner's rights. Returns the types that state depends on. */
Datum setup_check_spec(const char *name, Oid owner, bool has_triggers);
/* For a monitor that has just been started. */
void setup_advise(const Monitor *monitor);
/* Even one that has a fault. */
Monitor *setup_existing_monitor(const char *name);
/* Whether its spec, triggers or live table have changed. */
bool setup_needs_renewal(const Monitor *monitor, Datum types);
/* Waits for the writers, then for all others at work on the monitor, and keeps new ones out. */
void setup_shut_off(const Monitor *monitor, bool keeps_triggers);
/* Rows that have been written get their solutions. `snapshot` may be NULL. Returns the new ones. */
int64 setup_work_off(Monitor *monitor, Snapshot snapshot);

/* For a monitor that has no state yet. */
void setup_catch_up(const char *name);

typedef struct Refresh {
    Datum types;
    RebuildRequest request; /* without its recollection */
    ArrayType *keys;        /* of text, or NULL */
    Work change_settings;   /* or NULL */
    void *context;
} Refresh;

/* Returns the number of new solutions. */
int64 setup_refresh(Monitor *monitor, const Refresh *refresh);
