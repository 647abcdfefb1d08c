#include "pg/live/store/held_records.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/live/store/xact_buffer.h"

#define MAX_HELD_BYTES ((size_t)64 * 1024 * 1024)
/* A page takes about this much memory, and so does a record with one small page. */
#define BYTES_OF_PAGE 8192

typedef struct HeldRecord {
    SleepRecord *record;
    VECTOR(SleepChange) changes;
} HeldRecord;

static VECTOR(HeldRecord) held;
static size_t held_bytes = 0;
static SubTransactionId last_tag = InvalidSubTransactionId;

void held_records_add(SleepRecord *record)
{
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    ASSERT(held.count == 0 || sleep_key_compare(&LAST(held).record->key, &record->key) < 0);
    PUSH(held) = (HeldRecord){record};
    held_bytes += (size_t)record->page_count * BYTES_OF_PAGE;
    MemoryContextSwitchTo(caller);
}

static int compare_key_with_held(const void *key, const void *each)
{
    return sleep_key_compare(key, &((const HeldRecord *)each)->record->key);
}

static HeldRecord *find(const SleepKey *key)
{
    return held.count == 0
               ? NULL
               : bsearch(key, held.items, held.count, sizeof(HeldRecord), compare_key_with_held);
}

SleepRecord *held_records_find(const SleepKey *key)
{
    const HeldRecord *found = find(key);
    return found ? found->record : NULL;
}

bool held_records_have_room(void)
{
    return held_bytes < MAX_HELD_BYTES;
}

void held_records_change(const SleepKey *key, const SleepChange *change)
{
    HeldRecord *found = find(key);
    MemoryContext caller = MemoryContextSwitchTo(found->record->memory);
    SleepChange copy = {
        .tag = last_tag = xact_tag(), .streams = change->streams, .sleeper = change->sleeper};
    FOR_EACH (sleep, change->sleeps)
        PUSH(copy.sleeps) = *sleep;
    PUSH(found->changes) = copy;
    held_bytes += sizeof(SleepChange) + sizeof(StreamSleep) * copy.sleeps.capacity;
    MemoryContextSwitchTo(caller);
}

void held_records_roll_back(SubTransactionId subtransaction)
{
    for (int i = 0; last_tag >= subtransaction && i < held.count; i++) {
        HeldRecord *each = &held.items[i];
        while (each->changes.count > 0 && LAST(each->changes).tag >= subtransaction)
            each->changes.count--;
    }
}

void sleep_change_apply(OwnTable *table, SleepRecord *record, const SleepChange *change)
{
    FOR_EACH (stream, change->streams->all)
        sleep_record_remove(table, record, stream->number, change->sleeper.monitor);
    FOR_EACH (sleep, change->sleeps)
        sleep_record_add(table, record, sleep->stream, change->sleeper, &sleep->terms);
}

/* All leave before any joins, so that a stream whose sleepers have all woken forgets their terms.
 */
static void store(OwnTable *table, const HeldRecord *each)
{
    FOR_EACH (change, each->changes)
        sleep_change_apply(table, each->record,
                           &(SleepChange){.streams = change->streams, .sleeper = change->sleeper});
    FOR_EACH (change, each->changes)
        sleep_change_apply(table, each->record, change);
    sleep_record_store(table, each->record);
}

void held_records_store(void)
{
    if (held.count == 0)
        return;
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
    OwnTable table = own_table_open(TABLE_SLEEP, RowExclusiveLock);
    FOR_EACH (each, held) {
        MemoryContext caller = MemoryContextSwitchTo(each->record->memory);
        store(&table, each);
        MemoryContextDelete(MemoryContextSwitchTo(caller));
    }
    own_table_close(&table);
    PopActiveSnapshot();
    CommandCounterIncrement();
    held_records_forget();
}

void held_records_forget(void)
{
    memset(&held, 0, sizeof(held));
    held_bytes = 0;
    last_tag = InvalidSubTransactionId;
}
