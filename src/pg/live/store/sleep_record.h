/*
 * All monitors of a table that have one key column share a record for each key. It has their
 * sleeping streams, in rows of predrel._sleep that are called pages here. A writer reads only the
 * pages of its rows' streams, and the lock on the first page stands for the whole record.
 */
#pragma once

#include "pg/common/own_table.h"
#include "pg/live/store/sleeping_stream.h"

typedef struct SleepKey {
    Oid source;
    const char *column;
    const char *identity;
} SleepKey;

typedef struct SleepPage {
    bool is_loaded;
    bool is_changed;
    VECTOR(SleepingStream) streams;
} SleepPage;

typedef struct SleepRecord {
    SleepKey key;
    MemoryContext memory;
    int page_count;
    int stored_page_count;
    ItemPointerData first_place; /* This is where the first page was read. */
    SleepPage *pages;
} SleepRecord;

/* Records are locked in this order. */
int sleep_key_compare(const SleepKey *a, const SleepKey *b);

/*
 * Keeps other writers from the record until the transaction ends. Returns NULL if another has it
 * and `waits` is false. The record lives in the current memory.
 */
SleepRecord *sleep_record_lock(OwnTable *table, SleepKey key, bool waits);
/* For the holder of all keys of a monitor, for whom no writer skips a row. It must not be stored.
 */
SleepRecord *sleep_record_read(OwnTable *table, SleepKey key);
/* Returns NULL if no monitor sleeps on the stream. The result lasts until a monitor is added. */
SleepingStream *sleep_record_find(OwnTable *table, SleepRecord *record, uint64 stream);
/* The caller says so before it changes a stream that it has found. */
void sleep_record_note_change(SleepRecord *record, uint64 stream);
void sleep_record_add(OwnTable *table, SleepRecord *record, uint64 stream, Sleeper sleeper,
                      const SleepTerms *terms);
void sleep_record_remove(OwnTable *table, SleepRecord *record, uint64 stream, int32 monitor);
void sleep_record_store(OwnTable *table, SleepRecord *record);
