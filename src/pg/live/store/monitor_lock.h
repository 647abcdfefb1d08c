/* A monitor's lock. src/pg/live/README.md says who takes it in which mode. */
#pragma once

#include "pg/live/catalog/monitor.h"
#include "pg/live/catalog/readers.h"

#include "storage/lockdefs.h"

#define LOCK_AGAINST_REMOVAL AccessShareLock
#define LOCK_SOME_KEYS RowExclusiveLock
#define LOCK_ALL_KEYS ExclusiveLock
#define LOCK_FOR_REMOVAL AccessExclusiveLock

/*
 * A commit to many monitors sets this, since PostgreSQL has room for only a few thousand locks. It
 * then holds the two weak modes on each source instead, and only passes through each monitor's own
 * lock. Whoever takes a strong mode waits for such commits to end.
 */
extern bool monitor_locks_in_bulk;

/* While a commit sets this, lock_timeout does not apply to the wait for another writer of a key. */
extern bool commit_waits_for_keys;

/* Returns the value of LockTimeout, which the caller puts back after the wait. */
int begin_wait_for_key(void);
/* Takes LOCK_SOME_KEYS for a reader that can sleep, unless it would have to wait. */
bool reader_try_lock(const Readers *readers, const Reader *reader);
/* The lock lasts until the transaction ends. */
void monitor_lock(const Monitor *monitor, LOCKMODE mode);
/* Returns what monitor_find or monitor_require gives, locked against removal. */
Monitor *monitor_hold(const char *name, Monitor *(*find)(const char *name));
