#include "pg/live/store/monitor_lock.h"

#include "storage/lmgr.h"
#include "utils/inval.h"

bool monitor_locks_in_bulk = false;

/* The commits in bulk that may concern a monitor all hold this lock on its first source. */
static LOCKTAG bulk_lock(const MonitorRow *monitor)
{
    LOCKTAG tag;
    int process = 0;
    while (process < MAX_SLOTS - 1 && !OidIsValid(monitor->sources[process]))
        process++;
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, monitor->table, monitor->sources[process], 1);
    return tag;
}

/* A commit with shared rows locks all keys, and two such commits would wait for each other. */
static bool can_be_locked_in_bulk(const Monitor *monitor)
{
    const Binding *binding = monitor->fault ? NULL : monitor->binding;
    const bool has_shared_process =
        binding && binding->keyed && binding->keyed != binding_processes(binding);
    return monitor->stored.can_repair && monitor->stored.has_triggers && !has_shared_process;
}

void monitor_lock(const Monitor *monitor, LOCKMODE mode)
{
    const MonitorRow *row = &monitor->stored;
    const bool can_be_in_bulk = can_be_locked_in_bulk(monitor);
    const bool is_strong = mode >= LOCK_ALL_KEYS;
    const bool is_in_bulk = can_be_in_bulk && monitor_locks_in_bulk && !is_strong;
    const LOCKTAG bulk = bulk_lock(row);
    LOCKTAG own;
    SET_LOCKTAG_OBJECT(own, MyDatabaseId, row->table, (Oid)row->id, 0);

    if (is_in_bulk)
        LockAcquire(&bulk, mode, false, false);
    const bool is_new = LockAcquire(&own, mode, false, false) == LOCKACQUIRE_OK;
    if (is_in_bulk)
        LockRelease(&own, mode, false);
    else if (can_be_in_bulk && is_strong && is_new)
        WaitForLockers(bulk, mode, false);
    AcceptInvalidationMessages();
}

Monitor *monitor_hold(const char *name, Monitor *(*find)(const char *name))
{
    Monitor *monitor = find(name);
    /* A refresh that this has to wait for can replace the monitor. */
    for (int32 held = 0; monitor && monitor->stored.id != held; monitor = find(name)) {
        monitor_lock(monitor, LOCK_AGAINST_REMOVAL);
        held = monitor->stored.id;
    }
    return monitor;
}
