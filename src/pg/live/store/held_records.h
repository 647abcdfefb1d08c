/*
 * The sleep records that a commit has locked before it visits any key. A visit only notes what is
 * to change in them, since it may be rolled back. They are stored once, after the last visit.
 */
#pragma once

#include "pg/live/catalog/plain_streams.h"
#include "pg/live/store/sleep_record.h"

typedef struct StreamSleep {
    int process;
    uint64 stream;
    SleepTerms terms;
} StreamSleep;

/* A monitor has visited the key, and sleeps on these streams from now on. */
typedef struct SleepChange {
    SubTransactionId tag;
    const PlainStreams *streams;
    Sleeper sleeper;
    VECTOR(StreamSleep) sleeps;
} SleepChange;

/* Takes over the record with its memory. Records must come in the order of their keys. */
void held_records_add(SleepRecord *record);
/* Returns NULL unless the commit holds the record. */
SleepRecord *held_records_find(const SleepKey *key);
/* Whether the commit has memory for more records, and for more keys that fall asleep. */
bool held_records_have_room(void);
/* For a key whose record the commit holds. It copies the change. */
void held_records_change(const SleepKey *key, const SleepChange *change);
void held_records_roll_back(SubTransactionId subtransaction);
/* Makes the changes, stores the records, and forgets them. */
void held_records_store(void);
void held_records_forget(void);
/* Makes a change in a record that the caller has locked. */
void sleep_change_apply(OwnTable *table, SleepRecord *record, const SleepChange *change);
