#include "pg/live/repair/rebuild_key.h"

#include "core/window/scan_bounds.h"
#include "pg/live/repair/carry_over.h"
#include "pg/live/repair/checkpointing.h"
#include "pg/live/repair/purged_rows.h"
#include "pg/live/repair/reconcile.h"

typedef struct KeyRebuild {
    Applier *applier;
    const bytea *past;
    bool needs_all_rows;
    Moment kept_before; /* The finished episodes that start earlier rest on rows that are gone. */
    Moment kept_until;  /* That holds only for those that end before this. */
    Moment added_from;  /* The purge could be the only reason for an episode that ends earlier. */
} KeyRebuild;

/* The rows that end before this time may be gone, and no checkpoint has them. */
static void keep_what_was_purged(KeyRebuild *key, Moment before)
{
    const Duration look_back = plan_witness_look_back(key->applier->monitor->plan);
    key->kept_before = before;
    key->added_from = moment_add(before, look_back == UNBOUNDED ? 0 : look_back);
}

static void go_back_to_history(void *context)
{
    KeyRebuild *key = context;
    Applier *applier = key->applier;
    LiveDriver *driver = applier->driver;
    Moment from = applier_history_from(applier);
    applier_load_key(applier, driver, key->past);
    live_find_floors(driver, MOMENT_PAST, applier->key.floors);
    const Moment final_before = driver->progress.final_before;
    const Purge purge = find_purge(applier);
    if (purge.before != MOMENT_PAST && purge.precedes_misses) {
        if (purge.cut > driver->progress.last_checkpoint)
            save_checkpoint(applier, purge.cut);
        from = applier->key.present.history_from = max64(from, moment_next(purge.cut));
    } else if (purge.before != MOMENT_PAST) {
        /* The checkpoint after the purged rows lacks others, so it begins before them. */
        keep_what_was_purged(key, purge.before);
        applier->key.present.history_from = max64(from, purge.before);
        key->needs_all_rows = purge.is_unknown;
        from = purge.stretch_from;
    } else if (!purge.has_checkpoint && !applier->monitor->stored.can_repair) {
        /* An advance may have cleared the key while it was idle, and it may have come back since.
         */
        keep_what_was_purged(key, max64(from, first_row_end(applier)));
        key->kept_until = min64(purge.first_end, purge.first_miss);
        if (applier->monitor->plan->witnesses && !applier->step->rebuild->lacks_rows)
            key->added_from = decided_by(applier->monitor, applier->step->rebuild->advanced);
        key->added_from = min64(key->added_from, decided_by(applier->monitor, key->kept_until));
    }
    go_back_to_checkpoint(applier, from);
    driver->progress.final_before = final_before;
    checkpoints_delete(&applier->checkpoints, from, MOMENT_FUTURE);
}

static void forget_checkpoints(Applier *applier)
{
    checkpoints_delete(&applier->checkpoints, MOMENT_PAST, MOMENT_FUTURE);
    applier->key.replays_after = MOMENT_PAST;
}

static void begin_from_nothing(KeyRebuild *key)
{
    live_reset(key->applier->driver);
    forget_checkpoints(key->applier);
}

/* An edit applies from the key's newest row on. The old spec may have had no row of this key. */
static void note_edit(Applier *applier)
{
    KeyPresent *present = &applier->key.present;
    Moment taken = applier->group ? applier->group->newest_taken : present->newest;
    /* A key that lags behind its group has yet to report that time. */
    if (applier->group && !applier->key.is_template)
        taken = min64(taken, present_time(present, &applier->clock));
    Moment newest = taken;
    FOR_SLOTS (process, applier->delivery.processes)
        if (taken == MOMENT_PAST)
            newest = max64(newest, applier->delivery.newest[process]);
    present->edited_at = present->edit_saw = min64(newest, applier->clock.now);
    if (applier->key.state->bytes)
        present->edit_saw =
            min64(present->edited_at, max64(max64(present->shown, applier->key.state->horizon),
                                            applier->step->rebuild->advanced));
}

static void begin_first_piece(KeyRebuild *key)
{
    Applier *applier = key->applier;
    const Rebuild *rebuild = applier->step->rebuild;
    KeyPresent *present = &applier->key.present;
    present->ahead = NO_ROWS_AHEAD;
    if (rebuild->has_since) {
        present->edited_at = min64(present->edited_at, moment_add(rebuild->since, -RECORD_MARGIN));
        present->edit_saw = min64(present->edit_saw, present->edited_at);
        present->history_from = MOMENT_PAST;
        begin_from_nothing(key);
    } else if (rebuild->is_edit) {
        note_edit(applier);
        live_reset(applier->driver);
        carry_over_totals(applier, key->past);
        forget_checkpoints(applier);
        carry_over_purged_values(applier, key->past);
    } else if (!rebuild->trusts_states || attempt(go_back_to_history, key)) {
        /* A refresh is also the cure for a damaged state. */
        if (rebuild->has_live_rows)
            key->kept_before = first_row_end(applier);
        begin_from_nothing(key);
    } else if (key->needs_all_rows)
        begin_from_nothing(key);
}

/* After the first piece, the stored states are the new ones. */
static void begin_later_piece(const KeyRebuild *key)
{
    Applier *applier = key->applier;
    const Rebuild *rebuild = applier->step->rebuild;
    applier_load_key(applier, applier->driver, key->past);
    if (rebuild->trusts_states && !rebuild->has_since)
        applier->key.replays_after = moment_previous(applier_history_from(applier));
    applier->key.unfinished_from = MOMENT_PAST;
}

/* Returns the time before which the key's finished episodes stay as they are. */
static Moment end_of_record(const Applier *applier)
{
    const Rebuild *rebuild = applier->step->rebuild;
    if (rebuild->has_since)
        return rebuild->since;
    return max64(present_record_until(&applier->key.present), applier_history_from(applier));
}

static RowComparison compare_with_record(Applier *applier)
{
    const Rebuild *rebuild = applier->step->rebuild;
    RowComparison comparison = comparison_begin(applier);
    comparison.is_revising = true;
    comparison.record_until = end_of_record(applier);
    comparison.since =
        max64(comparison.since, rebuild->has_since
                                    ? rebuild->since
                                    : decided_by(applier->monitor, applier_history_from(applier)));
    /* An open row can turn out to have ended long ago, unless the spec is another. */
    comparison.first_new_end = rebuild->is_edit ? comparison.since : MOMENT_PAST;
    comparison.cleared_at = rebuild->is_edit ? applier->key.present.edited_at : MOMENT_PAST;
    return comparison;
}

/* Whether the key has no rows of its own, and nothing on record that a repair could disturb. */
static bool has_nothing_to_keep(const Applier *applier)
{
    const KeyPresent *present = &applier->key.present;
    FOR_SLOTS (process, applier->driver->sources & ~applier->driver->shared)
        if (applier->driver->streams[process].newest != MOMENT_PAST)
            return false;
    return present->ahead.first == MOMENT_FUTURE &&
           max64(present->edited_at, present->history_from) <= applier->step->history.from;
}

void rebuild_key(Applier *applier, const bytea *past)
{
    const Rebuild *rebuild = applier->step->rebuild;
    KeyRebuild key = {.applier = applier,
                      .past = past,
                      .kept_before = MOMENT_PAST,
                      .kept_until = MOMENT_FUTURE,
                      .added_from = MOMENT_PAST};
    if (rebuild->pieces.is_first)
        begin_first_piece(&key);
    else
        begin_later_piece(&key);
    CheckpointProgress *progress = &applier->driver->progress;
    applier->key.earliest_new_end = first_end_after_edit(applier);

    if (!rebuild->has_live_rows && rebuild->is_first)
        replay_with_checkpoints(applier, applier->delivery.rows, &applier->delivery);
    else {
        RowComparison comparison = compare_with_record(applier);
        comparison.kept_before = key.kept_before;
        comparison.kept_until = key.kept_until;
        comparison.added_from = key.added_from;
        if (rebuild->has_since)
            progress->final_before = min64(rebuild->since, applier->step->history.from);
        replay_with_checkpoints(applier, applier->delivery.rows, &applier->delivery);
        if (!rebuild->pieces.is_last) {
            comparison.until = live_open_from(applier->driver);
            comparison.takes_ongoing = applier->driver->detector->is_finished;
        }
        /* What was spared lies before the key's history from now on. */
        const Moment spared_before = moment_add(comparison_end(&comparison), 1);
        progress->final_before = max64(progress->final_before, spared_before);
        applier->key.present.history_from = max64(applier->key.present.history_from, spared_before);
    }
    applier->key.is_idle = rebuild->pieces.is_last && has_nothing_to_keep(applier);
}

void rebuild_vanished_key(Applier *applier, Datum label)
{
    const Rebuild *rebuild = applier->step->rebuild;
    applier->key = (KeyVisit){.label = label,
                              .is_template = !label && applier->driver->shared,
                              .present = NO_PRESENT,
                              .earliest_new_end = MOMENT_PAST};
    live_reset(applier->driver);
    RowComparison comparison = compare_with_record(applier);
    if (!rebuild->has_since) {
        comparison.kept_before = MOMENT_FUTURE;
        comparison.cleared_at = min64(applier->step->history.newest, applier->clock.now);
    }
    comparison_end(&comparison);
}
