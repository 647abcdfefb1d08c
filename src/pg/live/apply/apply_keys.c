#include "pg/live/apply/apply_keys.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "pg/live/apply/fleet_step.h"
#include "pg/live/apply/visit_key.h"
#include "pg/live/repair/key_sleep.h"

static const Keys *only_keys(const Applier *applier)
{
    return applier->step->rebuild ? applier->step->rebuild->keys : NULL;
}

static bool is_wanted(const Applier *applier, const KeyState *state)
{
    ValueType *type = applier->monitor->binding->key;
    return state->label && (!only_keys(applier) || keys_include(only_keys(applier), type,
                                                                value_parse(type, state->label)));
}

static void lock_key(Applier *applier, KeyState *state)
{
    if (!applier->step->is_commit)
        key_sleep_lock(applier, state->identity, true);
    state_lock(applier->table, state);
}

static void visit_keyless(Applier *applier, bool has_keys)
{
    KeyState state = {.identity = NO_KEY_IDENTITY};
    const bool changes = !has_keys || (applier->table->has_all_keys && !only_keys(applier));
    if (changes)
        lock_key(applier, &state);
    else
        state_read(applier->table, &state);
    if (changes && applier_visit(applier, &state, applier->reader->shared, NULL))
        applier->first_shared_end = live_first_shared_end(applier->driver);
    applier_take_template(applier, &state);
}

static void visit_keys_with_news(Applier *applier)
{
    RunReader *reader = applier->reader;
    StateTable *table = applier->table;
    bool has_keys = applier->monitor->binding->key != NULL;
    if (!has_keys || applier->driver->shared)
        visit_keyless(applier, has_keys);

    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    for (; has_keys && run_reader_next_key(reader); MemoryContextReset(applier->key_memory)) {
        KeyState state = applier_current_key(applier);
        if (!is_wanted(applier, &state))
            continue;
        lock_key(applier, &state);
        if (!applier_visit(applier, &state, reader->keyed | reader->shared, NULL) && !state.bytes)
            state_delete(table, &state);
    }
    const bool visits_all =
        applier->delivery.advances_to != MOMENT_PAST || reader->shared || applier->step->rebuild;
    if (has_keys && table->has_all_keys && (visits_all || applier->step->wakes_all_keys)) {
        KeyState state;
        MemoryContextSwitchTo(caller);
        state_begin_scan(table);
        for (MemoryContextSwitchTo(applier->key_memory); state_next_unwritten(table, &state);
             MemoryContextReset(applier->key_memory))
            if (is_wanted(applier, &state) && (visits_all || state.is_asleep))
                applier_visit(applier, &state, reader->shared, NULL);
    }
    MemoryContextSwitchTo(caller);
}

static bool visit_stored_key(Applier *applier, const char *identity)
{
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    KeyState state = {identity};
    lock_key(applier, &state);
    if (state.bytes)
        applier_visit(applier, &state, 0, NULL);
    else
        state_delete(applier->table, &state);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(applier->key_memory);
    return state.bytes != NULL;
}

/* The keys that this step has written must be seen as they are now. */
static void begin_second_visits(Applier *applier)
{
    KeyState template = {NO_KEY_IDENTITY};
    CommandCounterIncrement();
    applier->advanced = max64(applier->advanced, applier->delivery.advances_to);
    applier->delivery.advances_to = MOMENT_PAST;
    applier->delivery.updates_ongoing = false;
    if (!applier->driver->shared)
        return;
    state_read(applier->table, &template);
    applier_take_template(applier, &template);
}

static int64 visit_due_keys(Applier *applier, int64 most)
{
    ListCell *cell;
    begin_second_visits(applier);
    List *identities = state_lock_due(applier->table, applier->clock.now, most);
    int64 visited = 0;
    foreach (cell, identities) {
        /* The worker waits its turn rather than do nothing, or busy writers could starve a key. */
        const bool waits =
            (MyBackendType == B_BG_WORKER) && visited == 0 && !lnext(identities, cell);
        if (key_sleep_lock(applier, lfirst(cell), waits)) {
            visit_stored_key(applier, lfirst(cell));
            visited++;
        }
    }
    return visited;
}

static bool retire_key(Applier *applier, const char *identity)
{
    begin_second_visits(applier);
    applier->retires = true;
    return visit_stored_key(applier, identity);
}

void applier_visit_keys(Applier *applier, int64 *due_keys, Retirement *retirement)
{
    const Spec *spec = applier->monitor->spec;
    OwnTable assets;
    bool has_retired = false;
    if (spec->attributes) {
        assets = own_table_open(TABLE_ASSET, AccessShareLock);
        applier->assets = &assets;
        applier->shared_texts = applier_find_attributes(applier, NO_KEY_IDENTITY);
    }
    if (spec_has_groups(spec))
        has_retired = fleet_step(applier, retirement ? retirement->identity : NULL);
    else
        visit_keys_with_news(applier);
    if (due_keys)
        *due_keys = spec_has_groups(spec) ? 0 : visit_due_keys(applier, *due_keys);
    if (retirement)
        retirement->was_known =
            spec_has_groups(spec) ? has_retired : retire_key(applier, retirement->identity);
    if (spec->attributes)
        own_table_close(&assets);
    applier->assets = NULL;
}
