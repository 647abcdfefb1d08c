#include "pg/live/step.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/live/batch.h"
#include "pg/live/key_identity.h"
#include "pg/live/queue.h"

typedef struct Visits {
    Follower *follower;
    StateTable *table;
    /* The state without a key has the shared streams, as a key that is new finds them. */
    const bytea *template;
    Moment first_shared_end;
    bool advances;
} Visits;

static void visit(const Visits *visits, KeyState *state, SlotSet processes)
{
    Follower *follower = visits->follower;
    follower_feed(follower, state, visits->template, processes);
    if (!visits->table)
        return;
    if (visits->advances && state->label &&
        tracker_is_idle(follower->tracker, visits->first_shared_end))
        state_delete(visits->table, state);
    else
        state_write(visits->table, state, &follower->bytes, tracker_horizon(follower->tracker));
}

static void visit_keyless(Visits *visits, bool has_keys)
{
    Follower *follower = visits->follower;
    KeyState state = {NO_KEY_IDENTITY};
    bool changes = !has_keys || !visits->table || visits->table->has_all_keys;
    if (visits->table)
        (changes ? state_lock : state_read)(visits->table, &state);
    if (changes) {
        visit(visits, &state, follower->reader->shared);
        visits->first_shared_end = tracker_first_end(follower->tracker);
    }
    visits->template = state.bytes;
}

void step_visit_keys(Follower *follower, StateTable *table)
{
    RunReader *reader = follower->reader;
    bool has_keys = follower->monitor->binding->key != NULL;
    Visits visits = {follower, table, NULL, MOMENT_FUTURE,
                     follower->delivery.advances_to != MOMENT_PAST};
    if (!has_keys || follower->tracker->shared)
        visit_keyless(&visits, has_keys);

    MemoryContext caller = MemoryContextSwitchTo(follower->key_memory);
    for (; has_keys && run_reader_next_key(reader); MemoryContextReset(follower->key_memory)) {
        KeyState state = follower_current_key(follower);
        if (table)
            state_lock(table, &state);
        visit(&visits, &state, reader->keyed | reader->shared);
    }
    if (has_keys && table && table->has_all_keys && (visits.advances || reader->shared)) {
        KeyState state;
        MemoryContextSwitchTo(caller);
        state_begin_scan(table);
        for (MemoryContextSwitchTo(follower->key_memory); state_next_unwritten(table, &state);
             MemoryContextReset(follower->key_memory))
            visit(&visits, &state, reader->shared);
    }
    MemoryContextSwitchTo(caller);
}

typedef struct Unpacking {
    Load *load;
    MemoryContext scratch;
} Unpacking;

static void load_batch(void *context, const void *bytes, size_t size)
{
    const Unpacking *unpacking = context;
    MemoryContext caller = MemoryContextSwitchTo(unpacking->scratch);
    CHECK_FOR_INTERRUPTS();
    batch_read(unpacking->load, bytes, size);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(unpacking->scratch);
}

/* Only the wide format has room for the flag of a row that finishes another. */
static Load *new_load(const Monitor *monitor)
{
    Binding *binding = NEW(Binding);
    *binding = *monitor->binding;
    FOR_EACH (process, monitor->spec->pattern->processes)
        if (!process->shaping.readings)
            binding->format = row_format(true, binding->format.has_id);
    return load_new(binding, NULL, NULL);
}

static bool has_shared_rows(const Load *load)
{
    const Binding *binding = load->binding;
    FOR_SLOTS (process, binding->keyed ? binding_processes(binding) & ~binding->keyed : 0)
        if (load->counts[process].kept > 0)
            return true;
    return false;
}

int64 step_run(Inbox *inbox, const StepRequest *request)
{
    const Monitor *monitor = inbox->monitor;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel step", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_memory = MemoryContextSwitchTo(memory);
    MemoryContext scratch = AllocSetContextCreate(memory, "predrel batch", ALLOCSET_DEFAULT_SIZES);
    Caller caller = become_role(monitor->owner, monitor->spec);
    Load *load = new_load(monitor);
    Unpacking unpacking = {load, scratch};
    inbox->busy_since = GetCurrentSubTransactionId();
    for (Bytes batch = {0}; journal_take(&inbox->batches, inbox_tag(), &batch);)
        load_batch(&unpacking, batch.items, batch.count);

    bool has_all_keys =
        request->takes_queue || request->advances_to != MOMENT_PAST || has_shared_rows(load);
    monitor_lock(monitor, has_all_keys ? LOCK_ALL_KEYS : LOCK_SOME_KEYS);
    StateTable table = state_table_open(monitor, has_all_keys);
    Moment advanced = monitor_advance_row(monitor, request->advances_to);
    if (request->takes_queue) {
        Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
        queue_take(monitor, snapshot, load_batch, &unpacking);
        UnregisterSnapshot(snapshot);
    }

    Follower *follower = follower_new(monitor, load);
    follower->delivery.advanced = advanced;
    follower->delivery.advances_to = request->advances_to;
    follower->delivery.updates_ongoing = request->advances_to != MOMENT_PAST;
    follower->echo = request->echo;
    step_visit_keys(follower, &table);
    state_table_close(&table);
    follower_finish(follower);
    int64 added = follower->added;

    load_close(load);
    inbox->busy_since = InvalidSubTransactionId;
    become_caller(caller);
    MemoryContextSwitchTo(caller_memory);
    MemoryContextDelete(memory);
    return added;
}
