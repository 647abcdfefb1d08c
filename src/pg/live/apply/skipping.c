#include "pg/live/apply/skipping.h"

#include "access/xact.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "pg/live/catalog/clock.h"
#include "pg/live/launch/worker_launch.h"
#include "pg/live/store/held_records.h"
#include "pg/live/store/monitor_lock.h"
#include "pg/live/store/queue_table.h"

/* What the commit knows of one reader. */
typedef struct ReaderState {
    bool is_concerned;
    int32 wakings;            /* This is NO_WAKINGS if none of its keys can sleep on. */
    const HeldKey *woken_for; /* It needs the rows of this key. */
    int next_row;
} ReaderState;

typedef struct Skipping {
    HeldRows *held;
    ReaderState *readers;
    ReaderNumbers concerned;
    OwnTable table;
    Moment now;
} Skipping;

#define FOR_READINGS(each, held, first)                                                            \
    for (const HeldReading *(each) = reading_at(held, first); (each);                              \
         (each) = reading_at(held, (each)->next))

static const HeldReading *reading_at(const HeldRows *held, int place)
{
    return place < 0 ? NULL : &held->readings.items[place];
}

static void find_concerned_readers(Skipping *skipping)
{
    FOR_EACH (each, skipping->held->readings) {
        FOR_EACH (reader, each->stream->readers) {
            if (!skipping->readers[*reader].is_concerned)
                PUSH(skipping->concerned) = *reader;
            skipping->readers[*reader].is_concerned = true;
        }
    }
}

/* A reader nearly always has the same place in both lists. */
static int32 wakings_now(const Readers *then, const Readers *now, int number)
{
    const Reader *reader = &then->all.items[number];
    for (int i = 0; i < now->all.count; i++) {
        const Reader *found = &now->all.items[(number + i) % now->all.count];
        if (found->id == reader->id)
            return found->can_sleep ? found->wakings : NO_WAKINGS;
    }
    return NO_WAKINGS;
}

/*
 * The locks keep out whoever wakes keys without their records, and show what one who did has
 * changed. Without a worker, the next writer must also visit a monitor that has rows in its queue.
 */
static void lock_readers(Skipping *skipping)
{
    const Readers *then = skipping->held->readers;
    monitor_locks_in_bulk = skipping->concerned.count > max_locks_per_xact;
    FOR_EACH (number, skipping->concerned)
        skipping->readers[*number].wakings =
            reader_try_lock(then, &then->all.items[*number]) ? 0 : NO_WAKINGS;
    AcceptInvalidationMessages();
    const Readers *now = readers_of(then->table);
    /* A look at the whole queue passes the dead rows of all monitors, so it pays only for many. */
    const bool takes_queues =
        !worker_is_running() && (!monitor_locks_in_bulk || own_table_has_row(TABLE_QUEUE, 0, NULL));
    FOR_EACH (number, skipping->concerned) {
        int32 *wakings = &skipping->readers[*number].wakings;
        if (*wakings != NO_WAKINGS)
            *wakings = takes_queues && queue_has_work(then->all.items[*number].id, true)
                           ? NO_WAKINGS
                           : wakings_now(then, now, *number);
    }
}

static void hand_over(Skipping *skipping, const HeldReading *each, int reader)
{
    ReaderState *state = &skipping->readers[reader];
    if (state->next_row != each->row + 1)
        PUSH(skipping->held->handovers) = (Handover){each->row, reader};
    state->next_row = each->row + 1;
}

static void hand_over_all(Skipping *skipping, int first)
{
    FOR_READINGS (each, skipping->held, first)
        FOR_EACH (reader, each->stream->readers)
            hand_over(skipping, each, *reader);
}

static void skip_readings(Skipping *skipping, const HeldKey *key, SleepRecord *record)
{
    FOR_READINGS (each, skipping->held, key->first) {
        SleepingStream *stream = sleep_record_find(&skipping->table, record, each->stream->number);
        if (!stream)
            continue;
        sleep_record_note_change(record, stream->number);
        sleeping_stream_skip(stream, each->reading, skipping->now);
    }
}

/* Returns whether any reader needs the key's rows. */
static bool find_woken_readers(Skipping *skipping, const HeldKey *key, SleepRecord *record)
{
    const Reader *readers = skipping->held->readers->all.items;
    bool wakes_any = false;
    FOR_READINGS (each, skipping->held, key->first) {
        const SleepingStream *stream =
            sleep_record_find(&skipping->table, record, each->stream->number);
        FOR_EACH (number, each->stream->readers) {
            ReaderState *state = &skipping->readers[*number];
            const Sleeper *sleeper = sleeping_stream_find(stream, readers[*number].id);
            if (sleeper && sleeper_sleeps_on(stream, sleeper, state->wakings))
                continue;
            state->woken_for = key;
            wakes_any = true;
        }
    }
    return wakes_any;
}

/* A monitor that has ended or no longer reads the stream would keep its terms for ever. */
static void drop_strangers(Skipping *skipping, const HeldReading *each, SleepRecord *record)
{
    const Readers *readers = skipping->held->readers;
    SleepingStream *stream = sleep_record_find(&skipping->table, record, each->stream->number);
    if (!stream || !stream->is_disturbed || !readers->is_valid)
        return;
    for (int i = stream->sleepers.count - 1; i >= 0; i--) {
        bool is_reader = false;
        FOR_EACH (number, each->stream->readers)
            is_reader |= readers->all.items[*number].id == stream->sleepers.items[i].monitor;
        if (!is_reader)
            sleeping_stream_remove(stream, &stream->sleepers.items[i]);
    }
}

/* A woken monitor stays listed until it is visited, which a lock can put off to a later commit. */
static void hand_over_to_woken(Skipping *skipping, const HeldKey *key, SleepRecord *record)
{
    const Reader *readers = skipping->held->readers->all.items;
    FOR_READINGS (each, skipping->held, key->first) {
        const SleepingStream *stream =
            sleep_record_find(&skipping->table, record, each->stream->number);
        FOR_EACH (number, each->stream->readers) {
            if (skipping->readers[*number].woken_for != key)
                continue;
            hand_over(skipping, each, *number);
            Sleeper *sleeper = sleeping_stream_find(stream, readers[*number].id);
            if (sleeper) {
                sleeper->has_rows = true;
                sleeper->wakings = NO_WAKINGS;
            }
        }
        drop_strangers(skipping, each, record);
    }
}

static void decide_for_key(Skipping *skipping, const HeldKey *key)
{
    MemoryContext memory =
        AllocSetContextCreate(TopTransactionContext, "predrel sleep", ALLOCSET_START_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    SleepRecord *record = sleep_record_lock(&skipping->table, key->stored, true);
    bool is_held = held_records_have_room();
    if (is_held && !skipping->held->is_released) {
        skip_readings(skipping, key, record);
        is_held = find_woken_readers(skipping, key, record);
        if (is_held)
            hand_over_to_woken(skipping, key, record);
        else
            sleep_record_store(&skipping->table, record);
    } else
        hand_over_all(skipping, key->first);
    MemoryContextSwitchTo(caller);
    if (is_held)
        held_records_add(record);
    else
        MemoryContextDelete(memory);
}

void skipping_decide(void *tables)
{
    ListCell *cell;
    foreach (cell, (List *)tables) {
        HeldRows *held = lfirst(cell);
        Skipping skipping = {.held = held,
                             .readers = NEW_ARRAY(ReaderState, held->readers->all.count),
                             .table = own_table_open(TABLE_SLEEP, RowExclusiveLock),
                             .now = monitor_now()};
        find_concerned_readers(&skipping);
        lock_readers(&skipping);
        hand_over_all(&skipping, held->first_without_key);
        FOR_EACH (key, held->keys) {
            CHECK_FOR_INTERRUPTS();
            if ((*key)->first >= 0 || held->is_released)
                decide_for_key(&skipping, *key);
        }
        own_table_close(&skipping.table);
    }
    CommandCounterIncrement();
}
