#include "pg/live/apply/apply_keys.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "core/live/live_preview.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/repair/key_sleep.h"
#include "pg/live/repair/rebuild_key.h"
#include "pg/live/repair/repair.h"
#include "pg/live/repair/short_retention.h"
#include "pg/rows/key_identity.h"

/* A key, and each of its rows, add this much to what a commit may do. */
#define SOLUTIONS_PER_ROW 10
#define CANDIDATES_PER_ROW 10000
/* A device whose clock was not set can leave decades between two rows. */
#define MAX_PERIODS 1000000

static void load_present(Applier *applier)
{
    const KeyState *state = applier->key.state;
    const bool has_own_rows = applier->delivery.processes & ~applier->driver->shared;
    KeyPresent *present = &applier->key.present;
    *present = state_present(state);
    key_sleep_begin_waking(applier);
    present_follow(present, &applier->shared_present);
    if (!state->bytes) {
        present->ahead.first = applier->shared_present.ahead.first;
        present->history_from = applier->shared_present.history_from;
    }
    if (applier->retires && !present_is_retired(present))
        present->retired_at = present->shown =
            max64(present->shown, present_time(present, &applier->clock));
    /* No row can change the time before the history, so a silent key need not go through it again.
     */
    applier->delivery.advanced = applier->advanced;
    if (!applier->step->rebuild && !applier->delivery.processes &&
        present_moves(present, &applier->clock))
        applier->delivery.advanced = max64(
            applier->advanced, min64(present->shown, moment_previous(applier->step->history.from)));
    applier->delivery.updates_measures = has_own_rows;
    applier->clock.finds_rows = applier->step->rebuild || !applier->delivery.processes;
    applier->clock.finds_recent_log =
        applier->step->rebuild && applier->step->rebuild->finds_recent_log;
}

/* The key is stored again only if its due time has come or must be earlier. */
static void find_due_time(Applier *applier)
{
    KeyState *state = applier->key.state;
    const Moment known = state->present ? state->due : MOMENT_PAST;
    applier->key.destination = TO_NOWHERE;
    state->is_asleep = key_sleep_try(applier);
    applier->driver->has_news |= state->is_asleep || applier->key.was_asleep;
    if (state->is_asleep)
        return;
    applier->key.due = applier_is_at_template(applier) || applier->delivery.is_partial
                           ? applier->key.present.ahead.first
                           : live_next_due(applier->driver, known);
    applier->key.due = due_after_restart(&applier->clock, &applier->key.present, applier->key.due);
    applier->driver->has_news |= known <= applier->clock.now || applier->key.due < known;
}

static void feed_key(Applier *applier)
{
    KeyVisit *key = &applier->key;
    const bytea *past = key->state->bytes ? key->state->bytes : applier->template;
    const int64 repairs = key->state->repairs;
    load_present(applier);
    key->earliest_new_end = first_end_after_edit(applier);
    if (!applier->step->rebuild)
        applier_load_key(applier, applier->driver, past);
    key_sleep_catch_up(applier);
    const int64 turns = live_shared_turns(applier->driver);
    const CheckpointProgress before = applier->driver->progress;
    if (applier->step->rebuild)
        rebuild_key(applier, past);
    else
        repair_and_feed(applier, take_short_retention(applier));
    prune_checkpoints(applier);
    find_due_time(applier);

    LiveDriver *driver = applier->driver;
    const bool was_repaired = key->state->repairs > repairs;
    /* Keys catch up from the template, so they must have all of its turns. */
    if (!key->label)
        applier->has_shared_turns = was_repaired || live_shared_turns(driver) > turns;
    driver->has_news |= applier->step->rebuild || applier->retires || !key->state->bytes ||
                        applier->has_shared_turns || was_repaired ||
                        applier_is_at_template(applier) ||
                        before.last_checkpoint != driver->progress.last_checkpoint ||
                        before.unsaved_from != driver->progress.unsaved_from;
    if (driver->has_news)
        live_save(driver, STATE_WHOLE, &applier->bytes);
}

/* The role must be the same at both ends of a subtransaction. */
static void feed_key_and_leave_role(void *context)
{
    Applier *applier = context;
    const bool was_owner = applier->step->is_owner;
    feed_key(applier);
    if (applier->step->is_owner && !was_owner)
        become_caller(applier->step->caller);
}

static ErrorData *attempt_key(Applier *applier, int64 rows)
{
    MonitorStep *step = applier->step;
    Effort *effort = &step->sink.buffer->effort;
    Detector *detector = applier->driver->detector;
    const bool was_owner = step->is_owner;
    const int64 credit = effort->rounds > 1 ? 0 : rows + 1;
    effort->solutions = Max(0, effort->solutions) + SOLUTIONS_PER_ROW * credit;
    effort->candidates = Max(0, effort->candidates) + CANDIDATES_PER_ROW * credit;
    detector->stats.candidates = 0;
    detector->max_candidates = step->is_commit ? effort->candidates : INT64_MAX;
    if (applier->driver->flow)
        applier->driver->flow->max_periods = step->is_commit ? MAX_PERIODS : INT64_MAX;
    ErrorData *error = attempt(feed_key_and_leave_role, applier);
    if (step->is_commit)
        effort->candidates -= detector->stats.candidates;
    const bool has_needed_owner = step->is_owner;
    step->is_owner = was_owner;
    if (has_needed_owner)
        step_become_owner(step);
    return error;
}

/* An error can leave the tools in any state. */
static void replace_tools(Applier *applier)
{
    applier->checkpoints = (Checkpoints){.monitor = applier->checkpoints.monitor};
    applier->found = (SolutionBuffer){0};
    applier->spares[0] = applier->spares[1] = NULL;
    if (applier->evaluator)
        applier->evaluator->core.is_hushed = false;
    applier->driver = applier_new_driver(applier);
}

/* After an error the key keeps its old state, and the other keys go on. */
static bool feed_key_or_go_stale(Applier *applier, int64 rows)
{
    SolutionSink *sink = &applier->step->sink;
    const int64 added = sink->added;
    ErrorData *error = attempt_key(applier, rows);
    if (!error)
        return true;
    if (sink->is_writing)
        ReThrowError(error);
    sink_discard(sink);
    sink->added = added;
    sink->is_revising = false;
    /* Or the worker would list it again in every round. */
    if (rows > 0 || !missed_any(&applier->monitor->stored))
        xact_add_miss(
            sink->buffer, xact_tag(),
            &(Miss){error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED ? MISS_LIMIT : MISS_BROKEN,
                    psprintf("The key's new rows were not used: %s.", error->message),
                    .key = applier->key.state->label});
    replace_tools(applier);
    return false;
}

/* False if the key's state is left as it was. */
static bool visit(Applier *applier, KeyState *state, SlotSet processes)
{
    int64 rows = 0;
    applier->key = (KeyVisit){.state = state,
                              .label = state->label ? CStringGetTextDatum(state->label) : 0,
                              .replays_after = MOMENT_PAST,
                              .is_template = !state->label && applier->driver->shared,
                              .was_asleep = state->is_asleep};
    applier->checkpoints.identity = state->identity;
    FOR_SLOTS (process, applier->driver->sources)
        applier->key.floors[process] = MOMENT_PAST;
    applier->delivery.processes = processes &= applier->driver->sources;
    FOR_SLOTS (process, processes) {
        SegmentRecord extent = run_reader_extent(applier->reader, (int)process);
        applier->delivery.newest[process] = extent.last;
        rows += extent.count;
    }

    MemoryContext caller = MemoryContextSwitchTo(applier->context);
    bool is_fed = true;
    /* The caller of a rebuild wants to see its errors. */
    if (applier->step->rebuild)
        feed_key(applier);
    else
        is_fed = feed_key_or_go_stale(applier, rows);
    sink_flush(&applier->step->sink);
    checkpoints_flush(&applier->checkpoints);
    MemoryContextSwitchTo(caller);
    if (!is_fed)
        return false;
    /* Without repairs, a key need not stay for the length of the history. */
    if (!applier->monitor->stored.can_repair && !applier->step->rebuild &&
        applier->delivery.advances_to != MOMENT_PAST)
        applier->key.is_idle = live_is_idle(applier->driver, applier->first_shared_end);
    if (state->label && applier->key.is_idle) {
        checkpoints_delete(&applier->checkpoints, MOMENT_PAST, MOMENT_FUTURE);
        state_delete(applier->table, state);
        applier->step->has_forgotten_keys = true;
    } else if (applier->driver->has_news) {
        state->due = applier->key.due;
        state_write(applier->table, state, &applier->bytes, &applier->driver->pages,
                    live_horizon(applier->driver), applier->key.present);
    }
    key_sleep_publish(applier);
    return true;
}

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

static void take_template(Applier *applier, const KeyState *state)
{
    applier->template = state->bytes;
    applier->loaded_template = NULL;
    applier->shared_present = state_present(state);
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
    if (changes && visit(applier, &state, applier->reader->shared))
        applier->first_shared_end = live_first_shared_end(applier->driver);
    take_template(applier, &state);
}

static KeyState current_key(const Applier *applier)
{
    ValueType *type = applier->monitor->binding->key;
    const char *label = value_print(type, applier->reader->key);
    return (KeyState){key_identity(type, applier->reader->key, label), label};
}

void applier_visit_keys(Applier *applier)
{
    RunReader *reader = applier->reader;
    StateTable *table = applier->table;
    bool has_keys = applier->monitor->binding->key != NULL;
    if (!has_keys || applier->driver->shared)
        visit_keyless(applier, has_keys);

    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    for (; has_keys && run_reader_next_key(reader); MemoryContextReset(applier->key_memory)) {
        KeyState state = current_key(applier);
        if (!is_wanted(applier, &state))
            continue;
        lock_key(applier, &state);
        if (!visit(applier, &state, reader->keyed | reader->shared) && !state.bytes)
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
                visit(applier, &state, reader->shared);
    }
    MemoryContextSwitchTo(caller);
}

static bool visit_stored_key(Applier *applier, const char *identity)
{
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    KeyState state = {identity};
    lock_key(applier, &state);
    if (state.bytes)
        visit(applier, &state, 0);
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
    take_template(applier, &template);
}

int64 applier_visit_due_keys(Applier *applier, int64 most)
{
    ListCell *cell;
    begin_second_visits(applier);
    List *identities = state_lock_due(applier->table, applier->clock.now, most);
    int64 visited = 0;
    foreach (cell, identities) {
        /* The worker waits its turn rather than do nothing, or busy writers could starve a key. */
        const bool waits = IsBackgroundWorker && visited == 0 && !lnext(identities, cell);
        if (key_sleep_lock(applier, lfirst(cell), waits)) {
            visit_stored_key(applier, lfirst(cell));
            visited++;
        }
    }
    return visited;
}

bool applier_retire_key(Applier *applier, const char *identity)
{
    begin_second_visits(applier);
    applier->retires = true;
    return visit_stored_key(applier, identity);
}
