/* The steps that starting, changing and refreshing a monitor share. SQL makes tables and triggers.
 */
#pragma once

#include "pg/live/catalog/monitor.h"
#include "pg/live/catalog/readers.h"

/* Keeps the spec from being edited until the transaction ends, and returns its owner. */
Oid setup_claim_spec(const char *name, const char *function);
void setup_require_read_committed(const char *function);
/* Checks the spec with its owner's rights, and returns the types that stored states depend on. */
Datum setup_check_spec(const char *name, Oid owner, bool has_triggers, bool can_repair);
/* Gives the notices for a monitor that has just been started. */
void setup_advise(const Monitor *monitor);
/* This also returns a monitor that has a fault. */
Monitor *setup_existing_monitor(const char *name);
/* Runs SQL as the extension's owner. $1 is the spec's name, and $2 the types unless those are 0. */
Datum call_for_monitor(const char *sql, const Monitor *monitor, Datum types);
/* Whether the monitor's spec, triggers or live table have changed. */
bool setup_needs_renewal(const Monitor *monitor, Datum types);
/* Waits for the writers, then for all others at work on the monitor, and keeps new ones out. */
void setup_shut_off(const Monitor *monitor, bool keeps_triggers);
/* Applies the rows that wait, and counts the new solutions. `snapshot` may be NULL. */
int64 setup_work_off(Monitor *monitor, Snapshot snapshot);
/* Gives all keys the readings that they have slept through, while the spec is still the same. */
void setup_wake(Monitor *monitor);
