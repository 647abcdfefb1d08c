/*
 * What a rebuild of a maintained monitor leaves on record. For each key, the episodes that ended
 * before the last edit of the spec, or in rows that retention has taken, stay as they are.
 */
#pragma once

#include "pg/live/repair/applier.h"

typedef struct RecordedKey {
    const char *label; /* This is "" for the state without a key. */
    Moment until;
} RecordedKey;

typedef struct Record {
    MemoryContext memory;
    Moment
        other_keys_until; /* This is for a key that has live rows, but neither a state nor rows. */
    VECTOR(RecordedKey) keys;
    bool is_sorted;
} Record;

/* Has the edit apply from the newest row of the key at hand. */
void record_edit(Applier *applier);
void record_note_key(Record *record, const Applier *applier);
/* Returns the time before which the key's finished episodes stay. `context` is the Record, and
 * `key` a text or 0. */
Moment record_until(void *context, Datum key);
