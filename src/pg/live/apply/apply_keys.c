#include "pg/live/apply/apply_keys.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/live/catalog/clock.h"
#include "pg/live/repair/repair.h"
#include "pg/live/repair/short_retention.h"
#include "pg/live/store/oldest_rows.h"
#include "pg/rows/key_identity.h"

/* A key, and each of its rows, add this much to what a commit may do. */
#define SOLUTIONS_PER_ROW 10
#define CANDIDATES_PER_ROW 10000
/* A device whose clock was not set can leave decades between two rows. */
#define MAX_PERIODS 1000000

/* More would cost too much to feed twice. */
#define MAX_ROWS_WITHOUT_OWNER 16
#define MAX_CANDIDATES_WITHOUT_OWNER 10000

static bool is_template(const Applier *applier)
{
    return !applier->state->label && applier->driver->shared;
}

static void load_present(Applier *applier)
{
    const KeyState *state = applier->state;
    const bool has_own_rows = applier->delivery.processes & ~applier->driver->shared;
    KeyPresent *present = &applier->present;
    *present = state_present(state);
    present_follow(present, &applier->shared_present);
    if (!state->bytes)
        present->ahead.first = applier->shared_present.ahead.first;
    if (applier->retires && !present_is_retired(present))
        present->retired_at = present->shown =
            max64(present->shown, present_time(present, &applier->clock));
    /* No row can change the time before the history, so a silent key need not go through it again.
     */
    applier->delivery.advanced = applier->advanced;
    if (!applier->hooks && !applier->delivery.processes && present_moves(present, &applier->clock))
        applier->delivery.advanced =
            max64(applier->advanced,
                  min64(present->shown, moment_previous(applier->maintenance->history.from)));
    applier->delivery.updates_measures = has_own_rows;
    applier->clock.finds_rows = applier->hooks || !applier->delivery.processes;
    applier->clock.finds_recent_log = applier->maintenance->finds_recent_log;
}

/* The key is stored again only if its due time has come or must be earlier. */
static void find_due_time(Applier *applier)
{
    KeyState *state = applier->state;
    const Moment known = state->present ? state->due : MOMENT_PAST;
    applier->outlet = OUTLET_NONE;
    applier->due = is_template(applier) || applier->delivery.is_partial
                       ? applier->present.ahead.first
                       : live_next_due(applier->driver, known);
    applier->due = due_after_restart(&applier->clock, &applier->present, applier->due);
    applier->driver->has_news |= known <= applier->clock.now || applier->due < known;
}

static void feed_key(void *context)
{
    Applier *applier = context;
    const KeyState *state = applier->state;
    const bytea *past = state->bytes ? state->bytes : applier->template;
    applier->is_worth_keeping = true;
    applier->outlet = OUTLET_SINK;
    applier->replays_after = MOMENT_PAST;
    FOR_SLOTS (process, applier->driver->sources)
        applier->floors[process] = MOMENT_PAST;
    applier->checkpoints.identity = state->identity;
    if (applier->maintenance)
        load_present(applier);
    if (applier->hooks)
        applier->is_worth_keeping = applier->hooks->begin_key(applier, past);
    else
        applier_load_key(applier, applier->driver, past);
    const int64 turns = live_shared_turns(applier->driver);
    const int64 repairs = state->repairs;
    const Milestones milestones = applier->driver->milestones;
    if (!applier->maintenance)
        applier_feed(applier, applier->driver, &applier->delivery);
    else if (applier->hooks)
        milestones_replay(applier, applier->delivery.rows, &applier->delivery);
    else
        repair_and_feed(applier, take_short_retention(applier));
    if (applier->maintenance) {
        milestones_prune(applier);
        find_due_time(applier);
    }

    /* Keys catch up from the state without a key, so they must have all of its turns. */
    if (!state->label)
        applier->has_shared_turns =
            state->repairs > repairs || live_shared_turns(applier->driver) > turns;
    applier->driver->has_news |=
        applier->hooks || applier->retires || !state->bytes || applier->has_shared_turns ||
        state->repairs > repairs || is_template(applier) ||
        milestones.last_checkpoint != applier->driver->milestones.last_checkpoint ||
        milestones.unsaved_from != applier->driver->milestones.unsaved_from;
    if (applier->driver->has_news)
        live_save(applier->driver, STATE_WHOLE, &applier->bytes);
}

/* After an error. */
static void start_over(Applier *applier)
{
    const LiveDriver *old = applier->driver;
    applier->checkpoints = (Checkpoints){applier->checkpoints.monitor};
    applier->found = (SolutionBuffer){0};
    applier->spares[0] = applier->spares[1] = NULL;
    if (applier->evaluator)
        applier->evaluator->core.is_hushed = false;
    applier->driver = applier_new_driver(applier);
    memcpy(applier->driver->oldest, old->oldest, sizeof(old->oldest));
}

static ErrorData *attempt_key(Applier *applier, int64 max_candidates)
{
    Detector *detector = applier->driver->detector;
    detector->stats.candidates = 0;
    detector->max_candidates = max_candidates;
    if (applier->driver->flow)
        applier->driver->flow->max_periods = applier->is_limited ? MAX_PERIODS : INT64_MAX;
    ErrorData *error = attempt(feed_key, applier);
    applier->sink->buffer->effort.candidates -=
        applier->is_limited ? detector->stats.candidates : 0;
    return error;
}

static bool feed_key_without_owner(Applier *applier, int64 rows)
{
    Effort *effort = &applier->sink->buffer->effort;
    const Effort before = *effort;
    if (rows > MAX_ROWS_WITHOUT_OWNER)
        return false;
    if (!attempt_key(applier, Min(effort->candidates, MAX_CANDIDATES_WITHOUT_OWNER)))
        return true;
    ASSERT(applier->sink->waiting == 0);
    *effort = before;
    start_over(applier);
    return false;
}

static void try_owner(void *context)
{
    const Monitor *monitor = ((Applier *)context)->monitor;
    become_caller(spec_become_owner(monitor->spec, monitor->stored.owner));
}

/* For the rest of the step. A pinned setting can be refused, so that is tried first. */
static ErrorData *become_owner(Applier *applier)
{
    const Monitor *monitor = applier->monitor;
    ErrorData *error = attempt(try_owner, applier);
    if (!error)
        *applier->standing =
            (Standing){true, spec_become_owner(monitor->spec, monitor->stored.owner)};
    return error;
}

/* After an error the key keeps its old state, and the other keys go on. */
static bool feed_key_or_go_stale(Applier *applier, int64 rows)
{
    SolutionSink *sink = applier->sink;
    Effort *effort = &sink->buffer->effort;
    int64 added = sink->added;
    int64 credit = effort->rounds > 1 ? 0 : rows + 1;
    effort->solutions = Max(0, effort->solutions) + SOLUTIONS_PER_ROW * credit;
    effort->candidates = Max(0, effort->candidates) + CANDIDATES_PER_ROW * credit;
    if (!applier_is_owner(applier) && feed_key_without_owner(applier, rows))
        return true;

    ErrorData *error = applier_is_owner(applier) ? NULL : become_owner(applier);
    if (!error)
        error = attempt_key(applier, applier->is_limited ? effort->candidates : INT64_MAX);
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
                    .key = applier->state->label});
    start_over(applier);
    return false;
}

/* False if the key's state is left as it was. */
static bool visit(Applier *applier, KeyState *state, SlotSet processes)
{
    int64 rows = 0;
    applier->state = state;
    applier->key = state->label ? CStringGetTextDatum(state->label) : 0;
    applier->delivery.processes = processes &= applier->driver->sources;
    FOR_SLOTS (process, processes) {
        SegmentRecord extent = run_reader_extent(applier->reader, (int)process);
        applier->delivery.newest[process] = extent.last;
        rows += extent.count;
    }

    MemoryContext caller = MemoryContextSwitchTo(applier->context);
    bool is_fed = applier->hooks ? (feed_key(applier), true) : feed_key_or_go_stale(applier, rows);
    sink_flush(applier->sink);
    checkpoints_flush(&applier->checkpoints);
    MemoryContextSwitchTo(caller);
    if (!is_fed)
        return false;
    bool is_idle = applier->maintenance
                       ? !applier->is_worth_keeping && !applier->hooks
                       : applier->delivery.advances_to != MOMENT_PAST &&
                             live_is_idle(applier->driver, applier->first_shared_end);
    if (state->label &&
        (is_idle || (!applier->is_worth_keeping && !(processes & ~applier->driver->shared)))) {
        if (applier->maintenance)
            checkpoints_delete(&applier->checkpoints, MOMENT_PAST, MOMENT_FUTURE);
        state_delete(applier->table, state);
    } else if (applier->driver->has_news) {
        state->due = applier->due;
        state_write(applier->table, state, &applier->bytes, live_horizon(applier->driver),
                    applier->present);
    }
    return true;
}

static const Keys *only_keys(const Applier *applier)
{
    return applier->hooks ? applier->hooks->keys : NULL;
}

static bool is_wanted(const Applier *applier, const KeyState *state)
{
    ValueType *type = applier->monitor->binding->key;
    return state->label && (!only_keys(applier) || keys_include(only_keys(applier), type,
                                                                value_parse(type, state->label)));
}

static void visit_keyless(Applier *applier, bool has_keys)
{
    KeyState state = {NO_KEY_IDENTITY};
    bool changes = !has_keys || (applier->table->has_all_keys && !only_keys(applier));
    (changes ? state_lock : state_read)(applier->table, &state);
    if (changes && visit(applier, &state, applier->reader->shared))
        applier->first_shared_end = live_first_end(applier->driver);
    applier->template = state.bytes;
    applier->shared_present = state_present(&state);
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
        state_lock(table, &state);
        if (!visit(applier, &state, reader->keyed | reader->shared) && !state.bytes)
            state_delete(table, &state);
    }
    if (has_keys && table->has_all_keys &&
        (applier->delivery.advances_to != MOMENT_PAST || reader->shared ||
         (applier->hooks && applier->hooks->visits_all))) {
        KeyState state;
        MemoryContextSwitchTo(caller);
        state_begin_scan(table);
        for (MemoryContextSwitchTo(applier->key_memory); state_next_unwritten(table, &state);
             MemoryContextReset(applier->key_memory))
            if (is_wanted(applier, &state))
                visit(applier, &state, reader->shared);
    }
    MemoryContextSwitchTo(caller);
    oldest_rows_note(applier->monitor, applier->driver->oldest);
}

static bool visit_stored_key(Applier *applier, const char *identity)
{
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    KeyState state = {identity};
    state_lock(applier->table, &state);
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
    applier->template = template.bytes;
    applier->loaded_template = NULL;
    applier->shared_present = state_present(&template);
}

int64 applier_visit_due_keys(Applier *applier, int64 most)
{
    ListCell *cell;
    begin_second_visits(applier);
    List *identities = state_lock_due(applier->table, applier->clock.now, most);
    foreach (cell, identities)
        visit_stored_key(applier, lfirst(cell));
    return list_length(identities);
}

bool applier_retire_key(Applier *applier, const char *identity)
{
    begin_second_visits(applier);
    applier->retires = true;
    return visit_stored_key(applier, identity);
}
