#include "pg/live/repair/key_sleep.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "pg/common/extension.h"
#include "pg/live/catalog/clock.h"

/* A row of one stream can be this many readings behind another's, and still need no repair. */
#define READINGS_FOR_LAGGARDS 4
/* A rebuild lets so many keys fall asleep. Any others do so at their next row. */
#define KEYS_OF_A_REBUILD 1000
/* A sleep is due this part of its length early, so that a gateway's lag can shrink by as much. */
#define LAG_MARGIN_SHARE 8
/* A deadline wakes all rules of its stream, which costs more than to stay awake for so many rows.
 */
#define READINGS_BEFORE_DEADLINE 4

static SleepKey key_of(const Applier *applier, const char *identity)
{
    const Monitor *monitor = applier->monitor;
    return (SleepKey){monitor->watched->source->relation, monitor->streams->key, identity};
}

/* Its locks last until a user's transaction ends, so it must take none that other monitors need. */
static bool reads_without_lock(const Applier *applier)
{
    return applier->table->has_all_keys && !applier->step->is_commit;
}

static SleepRecord *open_record(Applier *applier, OwnTable *table, const char *identity, bool waits)
{
    const SleepKey key = key_of(applier, identity);
    SleepRecord *held = held_records_find(&key);
    return held                          ? held
           : reads_without_lock(applier) ? sleep_record_read(table, key)
                                         : sleep_record_lock(table, key, waits);
}

bool key_sleep_lock(Applier *applier, const char *identity, bool waits)
{
    const Monitor *monitor = applier->monitor;
    if (!monitor->streams || !monitor_can_sleep(&monitor->stored) || reads_without_lock(applier))
        return true;
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    OwnTable table = own_table_open(TABLE_SLEEP, RowExclusiveLock);
    const bool is_locked = open_record(applier, &table, identity, waits) != NULL;
    own_table_close(&table);
    MemoryContextSwitchTo(caller);
    return is_locked;
}

static SkippedReadings find_skipped(OwnTable *table, SleepRecord *record, uint64 number,
                                    int32 monitor)
{
    const SleepingStream *stream = sleep_record_find(table, record, number);
    const Sleeper *sleeper = sleeping_stream_find(stream, monitor);
    return sleeper ? sleeper_readings(stream, sleeper) : (SkippedReadings){0};
}

static Moment last_time(const SkippedReadings *skipped)
{
    return skipped->count > 0 ? skipped->last[skipped->count - 1].at : MOMENT_PAST;
}

/* A skipped reading has lost its id, and whether it releases. A row of the same time needs those.
 */
static Moment first_exact_time(const Applier *applier, int process, const SkippedReadings *skipped)
{
    if (applier->monitor->binding->ids[process] ||
        spec_process(applier->monitor->spec, process)->shaping.has_releases)
        return moment_next(last_time(skipped));
    return skipped->total > skipped->count ? skipped->last[0].at : MOMENT_PAST;
}

void key_sleep_begin_waking(Applier *applier)
{
    KeyVisit *key = &applier->key;
    const PlainStreams *streams = applier->monitor->streams;
    StepClock then = applier->clock;
    Moment newest = MOMENT_PAST;
    /* A rebuild reads the rows from the sources. */
    if (!key->state->is_asleep || !streams || applier->step->rebuild)
        return;
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    OwnTable table = own_table_open(TABLE_SLEEP, RowExclusiveLock);
    key->sleep_record = open_record(applier, &table, key->state->identity, true);
    key->has_locked_record = !reads_without_lock(applier);
    key->skipped = NEW_ARRAY(SkippedReadings, streams->all.count);
    FOR_EACH (stream, streams->all) {
        SkippedReadings *skipped = &key->skipped[stream - streams->all.items];
        *skipped =
            find_skipped(&table, key->sleep_record, stream->number, applier->monitor->stored.id);
        if (skipped->count == 0)
            continue;
        key->present.exact_from =
            max64(key->present.exact_from, first_exact_time(applier, stream->process, skipped));
        if (last_time(skipped) > newest ||
            (last_time(skipped) == newest && skipped->written_at < then.now))
            then.now = skipped->written_at;
        newest = max64(newest, last_time(skipped));
    }
    own_table_close(&table);
    MemoryContextSwitchTo(caller);
    if (newest <= key->present.newest)
        return;
    then.finds_rows = then.finds_recent_log = false;
    present_note_newest(&key->present, &then, newest);
    key->present.shown = newest;
    history_note(&applier->step->history, newest);
}

void key_sleep_catch_up(Applier *applier)
{
    KeyVisit *key = &applier->key;
    LiveDriver *driver = applier->driver;
    const PlainStreams *streams = applier->monitor->streams;
    int64 total = 0;
    for (int i = 0; key->skipped && i < streams->all.count; i++) {
        const SkippedReadings *skipped = &key->skipped[i];
        for (int j = 0; j < skipped->count; j++)
            live_take_skipped(driver, streams->all.items[i].process, skipped->last[j].at,
                              skipped->last[j].value);
        total += skipped->total;
    }
    if (total == 0)
        return;
    driver->progress.unsaved_rows += total;
    /* A repair can begin from the state as it was before the new rows. */
    live_save(driver, STATE_WHOLE, &applier->bytes);
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    key->state->bytes =
        cstring_to_text_with_len((const char *)applier->bytes.items, applier->bytes.count);
    MemoryContextSwitchTo(caller);
}

/* The key wakes in time to leave the checkpoint of its cell, and to note how far the history is. */
static SleepTerms terms_of_history(const Applier *applier)
{
    const History *history = &applier->step->history;
    const Moment cut = live_cut(applier->driver);
    return (SleepTerms){
        .from = max64(history_cell_start(history, cut), applier_history_from(applier)),
        .until = min64(moment_next(history_cell_end(history, cut)), history_next_note(history)),
        .due = MOMENT_FUTURE,
        .least_lag = -min64(CLOCK_TOLERANCE, history->monitor->max_future)};
}

/* The key must be visited before its present reaches the plan's end, whichever readings it skips.
 */
static void add_deadline(const Applier *applier, SleepTerms *terms, const SleepPlan *plan)
{
    const KeyPresent *present = &applier->key.present;
    const Duration length =
        (Duration)Min(DURATION_MAX, moment_difference(plan->until, present->newest));
    const Duration margin = length / LAG_MARGIN_SHARE;
    /* Writers wake it before it is due, and each monitor at a time of its own. */
    const Duration spread = 2 * margin + margin / 64 * (applier->monitor->stored.id % 128);
    terms->until = min64(terms->until, moment_add(plan->until, -spread));
    if (!present_moves(present, &applier->clock)) {
        if (applier->clock.time_passes)
            terms->least_lag = MAX_LAG + 1;
    } else if (plan->awaits_only_silence)
        terms->due = moment_add(plan->until, present->lag);
    else {
        terms->due = moment_add(plan->until, present->lag - margin);
        terms->least_lag = max64(terms->least_lag, present->lag - margin);
    }
}

/* This takes the sensor to go on at the pace of its last two commits. */
static bool deadline_is_near(const KeyVisit *key, Moment deadline)
{
    const Moment newest = key->present.newest;
    return key->newest_before != MOMENT_PAST &&
           moment_difference(deadline, newest) <
               READINGS_BEFORE_DEADLINE * moment_difference(newest, key->newest_before);
}

/* While a rebuild keeps the writers out, it holds up nobody by locking a record. */
static bool lock_for_rebuild(Applier *applier, SleepKey key)
{
    Rebuild *rebuild = applier->step->rebuild;
    if (!rebuild->has_stopped_writers || !rebuild->pieces.is_last || applier->key.is_idle ||
        ++rebuild->sleepy_keys > KEYS_OF_A_REBUILD)
        return false;
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    OwnTable table = own_table_open(TABLE_SLEEP, RowExclusiveLock);
    applier->key.sleep_record = sleep_record_lock(&table, key, false);
    own_table_close(&table);
    MemoryContextSwitchTo(caller);
    return applier->key.has_locked_record = applier->key.sleep_record != NULL;
}

static bool may_fall_asleep(Applier *applier)
{
    const Monitor *monitor = applier->monitor;
    if (!monitor->streams || !monitor_can_sleep(&monitor->stored))
        return false;
    const SleepKey key = key_of(applier, applier->key.state->identity);
    if (applier->step->rebuild)
        return lock_for_rebuild(applier, key);
    return applier->step->is_commit && applier->delivery.processes && monitor->stored.streams &&
           held_records_have_room() && held_records_find(&key);
}

bool key_sleep_try(Applier *applier)
{
    KeyVisit *key = &applier->key;
    SleepChange *change = &key->sleep_change;
    SleepPlan plan;
    if (!may_fall_asleep(applier) || !live_plan_sleep(applier->driver, &plan) ||
        deadline_is_near(key, plan.until))
        return false;
    SleepTerms common = terms_of_history(applier);
    if (plan.until != MOMENT_FUTURE)
        add_deadline(applier, &common, &plan);
    if (common.until <= moment_next(key->present.newest) || common.due <= applier->clock.now)
        return false;

    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    FOR_EACH (stream, applier->monitor->streams->all) {
        const SlotSet bit = SLOT_BIT(stream->process);
        SleepTerms terms = common;
        if (!(plan.processes & bit))
            continue;
        terms.band =
            stream->is_signal ? plan.bands[stream->process] : stream->keeps[(plan.open & bit) != 0];
        terms.from = max64(terms.from, plan.from[stream->process]);
        if (range_has_numbers(terms.band))
            PUSH(change->sleeps) = (StreamSleep){stream->process, stream->number, terms};
    }
    MemoryContextSwitchTo(caller);
    /* It has the same stream in two processes, of which only one can do without it. */
    FOR_EACH (stream, applier->monitor->streams->all) {
        bool shares = false;
        bool sleeps = false;
        FOR_EACH (sleep, change->sleeps) {
            shares |= sleep->stream == stream->number;
            sleeps |= sleep->process == stream->process;
        }
        if (shares && !sleeps)
            change->sleeps.count = 0;
    }
    change->sleeper.keeps = plan.needs_every_reading                   ? KEEPS_ALL_READINGS
                            : applier->monitor->streams->all.count > 1 ? READINGS_FOR_LAGGARDS
                                                                       : 1;
    key->due = common.due;
    return change->sleeps.count > 0;
}

void key_sleep_publish(Applier *applier)
{
    KeyVisit *key = &applier->key;
    SleepChange *change = &key->sleep_change;
    const Monitor *monitor = applier->monitor;
    applier->step->has_woken_unseen |= key->was_asleep && !key->has_locked_record;
    applier->step->leaves_key_awake |= !key->state->is_asleep;
    if (!monitor->streams)
        return;
    const SleepKey record_key = key_of(applier, key->state->identity);
    change->streams = monitor->streams;
    change->sleeper.monitor = monitor->stored.id;
    change->sleeper.wakings = applier->step->wakings;
    if (held_records_find(&record_key))
        held_records_change(&record_key, change);
    else if (key->has_locked_record) {
        OwnTable table = own_table_open(TABLE_SLEEP, RowExclusiveLock);
        sleep_change_apply(&table, key->sleep_record, change);
        sleep_record_store(&table, key->sleep_record);
        own_table_close(&table);
    }
}

void key_sleep_end_step(const MonitorStep *step)
{
    Datum id = Int32GetDatum(step->monitor->stored.id);
    step->sink.buffer->monitor->is_needed_soon = step->leaves_key_awake ||
                                                 !step->monitor->streams ||
                                                 !monitor_can_sleep(&step->monitor->stored);
    if (step->has_forgotten_keys && step->monitor->streams)
        call_as_extension(
            "SELECT predrel._forget_sleep(sources) FROM predrel._monitor WHERE id = $1", 1,
            (Oid[]){INT4OID}, &id, NULL);
    if (!step->has_woken_unseen)
        return;
    call_as_extension(
        "UPDATE predrel._monitor SET wakings = coalesce(wakings, 0) % 2147483647 + 1 WHERE id = $1",
        1, (Oid[]){INT4OID}, &id, NULL);
    monitor_announce_to_writers();
}

Moment key_sleep_horizon(const MonitorRow *monitor, const char *identity)
{
    Moment newest = MOMENT_PAST;
    if (!monitor->streams)
        return newest;
    const PlainStreams *streams = plain_streams_read(monitor->streams);
    OwnTable table = own_table_open(TABLE_SLEEP, AccessShareLock);
    SleepRecord *record =
        sleep_record_read(&table, (SleepKey){monitor->sources[streams->all.items[0].process],
                                             streams->key, identity});
    FOR_EACH (stream, streams->all) {
        const SkippedReadings skipped = find_skipped(&table, record, stream->number, monitor->id);
        newest = max64(newest, last_time(&skipped));
    }
    own_table_close(&table);
    if (newest == MOMENT_PAST || streams->all.count == 1)
        return newest;
    return moment_add(newest, -GRACE);
}
