/* A monitor has a row in predrel._state for each key. It is read with the newest snapshot, after
 * locking. */
#pragma once

#include "core/live/key_present.h"
#include "pg/live/store/monitor_lock.h"
#include "pg/live/store/state_pages.h"
#include "pg/live/store/state_parts.h"

#include "core/base/codec.h"

/*
 * Returns the last advance, and makes it `to` if that is later. It also reads the number of wakings
 * as it is now. The caller needs a lock for keys.
 */
Moment monitor_advance_row(const Monitor *monitor, Moment to, int32 *wakings);
/* Under REPEATABLE READ and SERIALIZABLE, a row that the transaction cannot see is a conflict. */
void require_visible(Relation table, TupleTableSlot *slot);

typedef struct KeyState {
    const char *identity;
    const char *label;  /* the key as users see it; NULL for none */
    const bytea *bytes; /* NULL if it has no past */
    bool is_stored;
    ItemPointerData place;
    StateParts parts;
    StatePages pages;
    Moment horizon;
    int64 repairs;
    const bytea *present; /* This is the key's KeyPresent, or NULL if it has none yet. */
    Moment due;           /* This counts only with a present. MOMENT_FUTURE means never. */
    bool is_asleep;       /* Writers may have skipped rows, of which predrel._sleep has the last. */
} KeyState;

typedef struct StateTable {
    const Monitor *monitor;
    bool has_all_keys;
    OwnTable rows;
    CommandId first_command;
    OwnScan scan;
} StateTable;

StateTable state_table_open(const Monitor *monitor, bool has_all_keys);
void state_table_close(StateTable *table);

/* Fills in the rest of a state that has its identity and label. */
void state_read(StateTable *table, KeyState *state);
/* The same, and keeps other writers from the key until the transaction ends. */
void state_lock(StateTable *table, KeyState *state);
/* With all keys locked: goes through the states not written since the table was opened. */
void state_begin_scan(StateTable *table);
bool state_next_unwritten(StateTable *table, KeyState *state);
bool state_has_due_keys(const MonitorRow *monitor, Moment now);
/* Locks and returns the identities of up to `most` keys that are due, and waits for none. */
List *state_lock_due(const StateTable *table, Moment now, int64 most);
KeyPresent state_present(const KeyState *state);
void state_write(StateTable *table, KeyState *state, const Bytes *bytes, const PageNumbers *pages,
                 Moment horizon, KeyPresent present);
void state_delete(StateTable *table, KeyState *state);
