#include "pg/live/store/monitor_lock.h"

#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/inval.h"

bool monitor_locks_in_bulk = false;
bool commit_waits_for_keys = false;

int begin_wait_for_key(void)
{
    const int timeout = LockTimeout;
    if (commit_waits_for_keys)
        LockTimeout = 0;
    return timeout;
}

/* `table` is predrel._monitor. */
static LOCKTAG own_lock(Oid table, int32 monitor)
{
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, table, (Oid)monitor, 0);
    return tag;
}

/* The commits in bulk that may concern a monitor all hold this lock on its first source. */
static LOCKTAG bulk_lock(Oid table, Oid source)
{
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, table, source, 1);
    return tag;
}

static Oid first_source(const MonitorRow *monitor)
{
    int process = 0;
    while (process < MAX_SLOTS - 1 && !OidIsValid(monitor->sources[process]))
        process++;
    return monitor->sources[process];
}

static LockAcquireResult acquire_in_bulk(const LOCKTAG *bulk, const LOCKTAG *own, LOCKMODE mode,
                                         bool waits)
{
    LockAcquire(bulk, mode, false, false);
    const LockAcquireResult result = LockAcquire(own, mode, false, !waits);
    if (result != LOCKACQUIRE_NOT_AVAIL)
        LockRelease(own, mode, false);
    return result;
}

bool reader_try_lock(const Readers *readers, const Reader *reader)
{
    const LOCKTAG bulk = bulk_lock(readers->monitor_table, readers->table);
    const LOCKTAG own = own_lock(readers->monitor_table, reader->id);
    return (monitor_locks_in_bulk
                ? acquire_in_bulk(&bulk, &own, LOCK_SOME_KEYS, false)
                : LockAcquire(&own, LOCK_SOME_KEYS, false, true)) != LOCKACQUIRE_NOT_AVAIL;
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
    const LOCKTAG bulk = bulk_lock(row->table, first_source(row));
    const LOCKTAG own = own_lock(row->table, row->id);
    if (can_be_in_bulk && monitor_locks_in_bulk && !is_strong)
        acquire_in_bulk(&bulk, &own, mode, true);
    else if (LockAcquire(&own, mode, false, false) == LOCKACQUIRE_OK && can_be_in_bulk && is_strong)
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
