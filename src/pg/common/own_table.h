/*
 * The extension's internal tables, read and written directly, since SQL would cost more than the
 * detection does. Their triggers fire, which pg_repack relies on, and columns that a later script
 * adds are left alone.
 */
#pragma once

#include "pg/common/result.h"

#include "access/genam.h"

typedef enum OwnTableId {
    TABLE_MONITOR,
    TABLE_STATE,
    TABLE_QUEUE,
    TABLE_MISSED,
    TABLE_STATE_PART,
    TABLE_CHECKPOINT,
    TABLE_PRESENT,
    TABLE_DISMISSED,
    TABLE_WORKER,
    TABLE_IN_USE,
    TABLE_SLEEP,
    TABLE_ASSET,
    TABLE_SHELF
} OwnTableId;

/* The columns, from 0. Dumps name them, so they never move. */
enum {
    MONITOR_SPEC,
    MONITOR_ID,
    MONITOR_OWNER,
    MONITOR_DEFINITION,
    MONITOR_SOURCES,
    MONITOR_TYPES,
    MONITOR_LATENESS,
    MONITOR_SKEW,
    MONITOR_QUEUED,
    MONITOR_TRIGGERS,
    MONITOR_NOTIFY,
    MONITOR_DELAY,
    MONITOR_DEPTH,
    MONITOR_ADVANCED,
    MONITOR_RESTORED,
    MONITOR_SETTINGS,
    MONITOR_HISTORY,
    MONITOR_MAX_FUTURE,
    MONITOR_CHANGES,
    MONITOR_POLL,
    MONITOR_REPAIRS,
    MONITOR_CLOCK,
    MONITOR_SOURCE_NAMES,
    MONITOR_TAGS,
    MONITOR_STREAMS,
    MONITOR_WAKINGS,
};
enum {
    STATE_MONITOR,
    STATE_IDENTITY,
    STATE_LABEL,
    STATE_HORIZON,
    STATE_BYTES,
    STATE_REPAIRS,
    STATE_PRESENT,
    STATE_DUE,
    STATE_ROWS_AHEAD,
    STATE_HAS_FAST_CLOCK,
    STATE_IS_ASLEEP,
    STATE_LAST_PAGE,
    STATE_PAGES_CHECKSUM
};
enum {
    SLEEP_SOURCE,
    SLEEP_KEY_COLUMN,
    SLEEP_IDENTITY,
    SLEEP_PAGE,
    SLEEP_PAGE_COUNT,
    SLEEP_STREAMS
};
enum { ASSET_MONITOR, ASSET_IDENTITY, ASSET_LABEL, ASSET_TEXTS, ASSET_IS_REPEATED };
enum { PART_MONITOR, PART_IDENTITY, PART_NUMBER, PART_BYTES };
enum { QUEUE_MONITOR, QUEUE_ROW_COUNT, QUEUE_BATCH };
enum {
    CHECKPOINT_MONITOR,
    CHECKPOINT_IDENTITY,
    CHECKPOINT_CUT,
    CHECKPOINT_FINAL,
    CHECKPOINT_STATE
};
enum { PRESENT_MONITOR, PRESENT_NEWEST, PRESENT_CAME, PRESENT_HISTORY_FROM };
enum { WORKER_DATABASE, WORKER_EVERY, WORKER_IS_AUTOMATIC };

typedef struct OwnTable {
    const struct OwnTableShape *shape;
    Relation relation;
    MemoryContext memory;
    TupleTableSlot *found;
    EState *executor; /* from the first write that needs one */
    ResultRelInfo *target;
    TupleTableSlot *old_row;
    TupleTableSlot *new_row;
} OwnTable;

/* Raises an error unless it has the columns that this library knows. */
OwnTable own_table_open(OwnTableId id, LOCKMODE lock);
/* Keeps the lock. */
void own_table_close(OwnTable *table);

typedef struct OwnScan {
    SysScanDesc scan;
    Snapshot snapshot;
    Relation index; /* if it is in order */
    ScanDirection direction;
    text *last_key;
} OwnScan;

/* The rows whose first `count` columns have these values. Without a snapshot, the newest. */
OwnScan own_scan_begin(const OwnTable *table, Snapshot snapshot, int count, const Datum *values);
/* The same, in the order of the next column. If that is a time or a bigint, from `from` to `to`. */
OwnScan own_scan_in_order(const OwnTable *table, int count, const Datum *values, int64 from,
                          int64 to, ScanDirection direction);
/* With all columns extracted. NULL after the last. */
TupleTableSlot *own_scan_next(const OwnScan *scan);
/*
 * These two list the texts in the second column of a primary key whose first column has this value.
 * They read only the index, so the versions that an old snapshot keeps cost little. The row of a
 * listed key may be gone.
 */
OwnScan own_scan_keys(const OwnTable *table, Datum first);
const text *own_scan_next_key(OwnScan *scan);
void own_scan_end(OwnScan *scan);
/* Whether a row has these values in its first columns. */
bool own_table_has_row(OwnTableId id, int count, const Datum *values);
/*
 * The newest version of the row of _monitor, _state or _sleep with this primary key, or NULL. It
 * lasts until the next find or write. The index is spared if the row is still where this backend
 * last saw it.
 */
TupleTableSlot *own_table_find(OwnTable *table, const Datum *key);
/* Whether the row that was found last is the one at this place, and no write has let go of it. */
bool own_table_still_has(const OwnTable *table, ItemPointerData place);
/*
 * Keeps other writers from a row that was just found, and makes it the newest version. Returns
 * false if it is gone, or if another transaction has it and `waits` is false.
 */
bool own_row_lock(const OwnTable *table, TupleTableSlot *row, bool waits);
/* Whether this transaction wrote the row. */
bool own_row_is_ours(TupleTableSlot *row);

/* The first `count` columns. The others get their defaults. */
void own_table_insert(OwnTable *table, int count, const NullableDatum *values);
/* `count` columns from `first` on. The caller keeps other writers from the row. */
void own_table_update(OwnTable *table, ItemPointerData place, int first, int count,
                      const NullableDatum *values);
void own_table_delete(OwnTable *table, ItemPointerData place);
