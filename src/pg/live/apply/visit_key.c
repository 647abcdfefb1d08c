#include "pg/live/apply/visit_key.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "core/live/live_preview.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/output/severity.h"
#include "pg/live/repair/key_sleep.h"
#include "pg/live/repair/rebuild_key.h"
#include "pg/live/repair/repair.h"
#include "pg/live/repair/short_retention.h"
#include "pg/live/store/asset_copy.h"

/* A key, and each of its rows, add this much to what a commit may do. */
#define SOLUTIONS_PER_ROW 10
#define CANDIDATES_PER_ROW 10000
/* A device whose clock was not set can leave decades between two rows. */
#define MAX_PERIODS 1000000
/* This leaves the worker time to look at each severity once a minute. */
#define SEVERITY_ROUND (50 * USECS_PER_SEC)
/* While its time passes, a group is due again after this long. */
#define GROUP_ROUND (USECS_PER_SEC / 2)

static void load_present(Applier *applier)
{
    const KeyState *state = applier->key.state;
    const bool has_own_rows = applier->delivery.processes & ~applier->driver->shared;
    KeyPresent *present = &applier->key.present;
    *present = state_present(state);
    key_sleep_begin_waking(applier);
    applier->key.newest_before = present->newest;
    present_follow(present, &applier->shared_present);
    if (!state->bytes) {
        present->ahead.first = applier->shared_present.ahead.first;
        present->history_from = applier->shared_present.history_from;
    }
    applier->clock.ahead_after = present_takes_until(present, &applier->clock);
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
    applier->delivery.updates_measures =
        has_own_rows || (applier->group && applier->group->has_rows) ||
        (state->due <= applier->clock.now && spec_severity(applier->monitor->spec));
    applier->clock.finds_rows = step_finds_old_rows(applier->step) || !applier->delivery.processes;
    applier->clock.finds_recent_log =
        applier->step->rebuild && applier->step->rebuild->finds_recent_log;
}

/* Whether the key has an open episode whose severity can change as time passes. */
static bool may_get_worse(const Applier *applier)
{
    const bool moves = applier->group ? applier->group->moves
                                      : present_moves(&applier->key.present, &applier->clock);
    FOR_EACH (entry, applier->driver->reported.entries)
        if (entry->end == MOMENT_FUTURE && entry->solution_id > UNLISTED_SOLUTION)
            return moves && spec_severity(applier->monitor->spec);
    return false;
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
    applier->key.due =
        applier_is_at_template(applier) || applier->group || applier->delivery.is_partial
            ? applier->key.present.ahead.first
            : live_next_due(applier->driver, known);
    if (may_get_worse(applier))
        applier->key.due = min64(applier->key.due, applier->clock.now + SEVERITY_ROUND);
    /* No key can tell when the others will change its group's values. */
    if (applier->group && applier->group->moves && applier_is_at_template(applier))
        applier->key.due = min64(applier->key.due, applier->clock.now + GROUP_ROUND);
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
    if (applier->is_gathering)
        return;
    prune_checkpoints(applier);
    find_due_time(applier);

    LiveDriver *driver = applier->driver;
    const bool was_repaired = key->state->repairs > repairs;
    /* Keys catch up from the template, so they must have all of its turns. */
    if (!key->state->label)
        applier->has_shared_turns = was_repaired || live_shared_turns(driver) > turns;
    driver->has_news |= applier->step->rebuild || applier->retires || !key->state->bytes ||
                        applier->has_shared_turns || was_repaired ||
                        applier_is_at_template(applier) ||
                        (applier->group && applier->group->has_settled_more) ||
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
    applier->checkpoints =
        (Checkpoints){.monitor = applier->checkpoints.monitor, .is_frozen = applier->is_gathering};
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
    if (!applier->is_gathering && (rows > 0 || !missed_any(&applier->monitor->stored)))
        xact_add_miss(
            sink->buffer, xact_tag(),
            &(Miss){error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED ? MISS_LIMIT : MISS_BROKEN,
                    psprintf("The key's new rows were not used: %s.", error->message),
                    .key = applier->key.state->label});
    replace_tools(applier);
    return false;
}

const char **applier_find_attributes(Applier *applier, const char *identity)
{
    return applier->assets ? asset_copy_find(applier->monitor, applier->assets, identity)
                           : NEW_ARRAY(const char *, asset_text_count(applier->monitor->spec));
}

/* The live rows of a spec with episodes of groups are those of the groups' own states. */
static KeyVisit begin_visit(const Applier *applier, KeyState *state)
{
    const bool is_template = !state->label && (applier->driver->shared || applier->group);
    const bool has_live_rows =
        applier->monitor->has_group_episodes ? is_template && applier->group : !is_template;
    const char *label = is_template && has_live_rows ? applier->group->name : state->label;
    return (KeyVisit){.state = state,
                      .label = label ? CStringGetTextDatum(label) : 0,
                      .is_template = is_template,
                      .is_mute = !has_live_rows || applier->is_gathering,
                      .damaged_from = MOMENT_FUTURE,
                      .replays_after = MOMENT_PAST,
                      .was_asleep = state->is_asleep};
}

bool applier_visit(Applier *applier, KeyState *state, SlotSet processes, const char *const *texts)
{
    const Spec *spec = applier->monitor->spec;
    int64 rows = 0;
    applier->key = begin_visit(applier, state);
    if (spec->attributes)
        attributes_convert(spec, texts ? texts : applier_find_attributes(applier, state->identity),
                           applier->shared_texts, applier->load->ids, applier->attributes);
    applier->checkpoints.is_frozen = applier->is_gathering;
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
    if (!is_fed || applier->is_gathering)
        return is_fed;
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

void applier_take_template(Applier *applier, const KeyState *state)
{
    applier->template = state->bytes;
    applier->loaded_template = NULL;
    applier->shared_present = state_present(state);
}

KeyState applier_current_key(const Applier *applier)
{
    ValueType *type = applier->monitor->binding->key;
    const char *label = value_print(type, applier->reader->key);
    return (KeyState){key_identity(type, applier->reader->key, label), label};
}
