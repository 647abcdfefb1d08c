#include "pg/live/repair/checkpointing.h"

#include "pg/exec/request.h"
#include "pg/types/datums.h"

/* Between two checkpoints there are at least this many rows, and one for each of their bytes. */
#define SPACING 1000
/* A checkpoint takes about so many bytes for each entry of a window. */
#define BYTES_OF_ENTRY 10
/* Where no checkpoint is needed. */
#define LONG_STRETCH 16

static History *history_of(const Applier *applier)
{
    return &applier->step->history;
}

static void load_checkpoint(LiveDriver *driver, const bytea *state, Moment cut)
{
    applier_load(driver, state);
    live_forget_ends(driver, cut);
}

static void add_checkpoint(Applier *applier, LiveDriver *driver, Moment cut)
{
    ASSERT(live_cut(driver) <= cut);
    if (applier->is_gathering)
        return;
    live_save(driver, STATE_CHECKPOINT, &applier->bytes);
    checkpoints_add(&applier->checkpoints, cut, driver->detector->next_end, &applier->bytes);
}

/* Each checkpoint knows the first end after the one before it, by which a purge shows. */
static void begin_first_ends(LiveDriver *driver, Moment cut)
{
    FOR_SLOTS (process, driver->sources)
        driver->streams[process].first_end =
            reorder_first_end_after(&driver->streams[process], cut);
}

static void add_own_checkpoint(Applier *applier, Moment cut)
{
    CheckpointProgress *progress = &applier->driver->progress;
    progress->last_checkpoint = cut;
    progress->unsaved_from = live_first_end_after(applier->driver, cut);
    progress->unsaved_rows = 0;
    add_checkpoint(applier, applier->driver, cut);
    begin_first_ends(applier->driver, cut);
}

static bool is_due_before(const Applier *applier, Moment time)
{
    const Moment unsaved_from = applier->driver->progress.unsaved_from;
    return unsaved_from != MOMENT_FUTURE &&
           history_cell_end(history_of(applier), unsaved_from) < time;
}

/* A key goes through its group's values also while it has no rows, and those are pruned too. */
static void follow_group_through_cells(Applier *applier, Moment time)
{
    const History *history = history_of(applier);
    const Moment before = min64(time, applier->group->promised);
    Moment from =
        max64(live_cut(applier->driver), moment_next(applier->driver->progress.last_checkpoint));
    for (Moment cut;
         moment_is_finite(history->keeps_from) && (cut = history_cell_end(history, from)) < before;
         from = moment_next(cut)) {
        applier_feed(applier, applier->driver,
                     &(Delivery){.advanced = MOMENT_PAST, .advances_to = cut, .is_partial = true});
        add_own_checkpoint(applier, cut);
    }
}

static void leave_cells_before(Applier *applier, Moment time)
{
    const CheckpointProgress *progress = &applier->driver->progress;
    if (applier->group && !applier->is_gathering)
        follow_group_through_cells(applier, time);
    while (is_due_before(applier, time))
        add_own_checkpoint(applier,
                           max64(live_cut(applier->driver),
                                 history_cell_end(history_of(applier), progress->unsaved_from)));
}

void save_checkpoint(Applier *applier, Moment cut)
{
    leave_cells_before(applier, cut);
    if (applier->driver->progress.last_checkpoint < cut)
        add_own_checkpoint(applier, cut);
}

bool belongs_in_checkpoint(const Applier *applier, Moment time)
{
    return time <= applier->driver->progress.last_checkpoint ||
           (time != MOMENT_FUTURE &&
            history_cell_end(history_of(applier), time) < live_cut(applier->driver));
}

static LiveDriver *feed_spare(Applier *applier, const Checkpoint *from, Delivery delivery)
{
    const Destination destination = applier->key.destination;
    LiveDriver *driver = applier_spare(applier, 1);
    load_checkpoint(driver, from->state, from->cut);
    if (!from->state)
        driver->progress.final_before = applier->driver->progress.final_before;
    delivery.is_partial = true;
    applier->key.destination = TO_NOWHERE;
    applier_feed(applier, driver, &delivery);
    applier->key.destination = destination;
    return driver;
}

LiveDriver *advance_copy(Applier *applier, const bytea *state, Moment cut)
{
    /* What is left of the lanes then depends least on how the rows were batched. */
    DetectorOptions *options = &applier_spare(applier, 1)->detector->options;
    options->counts_rejections = true;
    LiveDriver *driver = feed_spare(applier, &(Checkpoint){cut, .state = state},
                                    (Delivery){.advanced = MOMENT_PAST, .advances_to = cut});
    options->counts_rejections = false;
    return driver;
}

/* A stream that lags brings rows for checkpoints that are there already, or for a cell without. */
static void bring_checkpoints_up(Applier *applier, Moment first_time)
{
    Checkpoints *checkpoints = &applier->checkpoints;
    CheckpointProgress *progress = &applier->driver->progress;
    Checkpoint before = checkpoint_before(checkpoints, checkpoints->identity, first_time);
    for (Moment done = before.cut;;) {
        const Checkpoint next = checkpoint_from(checkpoints, moment_next(done), 0);
        const Moment time = stretch_first_time_after(applier->stretch, done);
        done = time == MOMENT_FUTURE ? time : history_cell_end(history_of(applier), time);
        if (done >= (next.state ? next.cut : live_cut(applier->driver))) {
            if (!next.state)
                return;
            before = next;
            done = next.cut;
            checkpoints_delete(checkpoints, done, done);
        }
        add_checkpoint(applier,
                       feed_spare(applier, &before, stretch_deliver(applier->stretch, done)), done);
        progress->last_checkpoint = max64(progress->last_checkpoint, done);
    }
}

/* Without repairs, they are not worth rewriting for each row of a stream that lags far behind. */
static void give_up_checkpoints(Applier *applier)
{
    LiveDriver *driver = applier->driver;
    if (driver->progress.last_checkpoint != MOMENT_PAST)
        checkpoints_delete(&applier->checkpoints, MOMENT_PAST, MOMENT_FUTURE);
    live_note_no_checkpoints(driver);
}

static int64 rows_between_checkpoints(const Applier *applier)
{
    const Flow *flow = applier->driver->flow;
    const int64 queued = flow ? flow_queued_entries(flow) * BYTES_OF_ENTRY : 0;
    const int64 size = Max(Max(applier->bytes.count, queued), SPACING);
    return Max(1, within_work_mem(SPACING) * size / SPACING);
}

/* Takes the next rows, as far as they can go without a checkpoint. */
static void take_stretch(Applier *applier, Moment next)
{
    const History *history = history_of(applier);
    CheckpointProgress *progress = &applier->driver->progress;
    leave_cells_before(applier, next);
    const Moment cut = live_cut(applier->driver);
    const Moment cell_end = history_cell_end(history, max64(next, cut));
    int64 wanted = rows_between_checkpoints(applier);
    if (cell_end < history->keeps_from)
        wanted *= LONG_STRETCH;
    /* A repair leaves stretches whole that have grown a little. */
    else if (applier->key.destination == TO_COMPARISON && !applier->step->rebuild)
        wanted *= 2;
    stretch_take(applier->stretch, max64(next, cut), cell_end,
                 Max(wanted - progress->unsaved_rows, wanted / 2));
    const Moment first_time = stretch_first_time_after(applier->stretch, MOMENT_PAST);
    const bool lags_far = first_time < moment_add(cut, -USECS_PER_HOUR);
    if (belongs_in_checkpoint(applier, first_time) && lags_far &&
        !applier->monitor->stored.can_repair) {
        give_up_checkpoints(applier);
        return;
    }
    if (belongs_in_checkpoint(applier, first_time))
        bring_checkpoints_up(applier, first_time);
    progress->unsaved_from =
        min64(progress->unsaved_from,
              first_time > progress->last_checkpoint
                  ? first_time
                  : stretch_first_time_after(applier->stretch, progress->last_checkpoint));
    progress->unsaved_rows += applier->stretch->count;
}

static void save_if_spaced(Applier *applier)
{
    const CheckpointProgress *progress = &applier->driver->progress;
    const Moment cut = live_cut(applier->driver);
    if (!applier->monitor->stored.can_repair ||
        progress->unsaved_rows < rows_between_checkpoints(applier) ||
        cut < history_of(applier)->keeps_from || cut <= progress->last_checkpoint)
        return;
    live_save(applier->driver, STATE_CHECKPOINT, &applier->bytes);
    if (progress->unsaved_rows >= rows_between_checkpoints(applier))
        save_checkpoint(applier, cut);
}

static bool passes_cell(const Applier *applier, Moment time)
{
    return is_due_before(applier, time) ||
           (applier->group &&
            history_cell_end(history_of(applier), live_cut(applier->driver)) < time);
}

void feed_with_checkpoints(Applier *applier, RowReader *rows, const Delivery *last, RowFilter keeps,
                           void *context)
{
    Stretch *stretch = applier->stretch;
    Moment next;
    applier->bytes.count = 0;
    stretch_open(stretch, rows, last->processes, keeps, context);
    for (bool has_rows = stretch_peek(stretch, &next), is_last = false; !is_last;) {
        const bool takes_rows = has_rows;
        if (takes_rows)
            take_stretch(applier, next);
        else if (last->is_partial)
            return;
        else
            leave_cells_before(applier, max64(last->advanced, last->advances_to));
        has_rows = takes_rows && stretch_peek(stretch, &next);
        is_last = !has_rows &&
                  (last->is_partial || !takes_rows || !passes_cell(applier, last->advances_to));

        Delivery delivery = takes_rows ? stretch_deliver(stretch, MOMENT_FUTURE) : (Delivery){0};
        delivery.advanced = last->advanced;
        delivery.advances_to = is_last ? last->advances_to : MOMENT_PAST;
        delivery.updates_ongoing = is_last && last->updates_ongoing;
        delivery.updates_measures = is_last && last->updates_measures;
        delivery.is_partial = !is_last || last->is_partial;
        /* A group takes its promise back when a key turns out to lag. */
        delivery.floors = delivery.is_partial || applier->group ? NULL : applier->key.floors;
        applier_feed(applier, applier->driver, &delivery);
        if (has_rows || (is_last && !last->is_partial))
            save_if_spaced(applier);
    }
}

static bool is_replayed(void *context, int process, const Row *row)
{
    Applier *applier = context;
    const History *history = history_of(applier);
    LiveDriver *driver = applier->driver;
    const Span *span = &row->span;
    if (span->start_lo > history->last_start &&
        (is_polled(applier->monitor) ||
         process_has_samples(spec_process(applier->monitor->spec, process)))) {
        if (applier->step->rebuild && applier->step->rebuild->is_refresh &&
            !is_polled(applier->monitor))
            applier_miss(applier, process, row, miss_from_future(history->monitor));
        return false;
    }
    if (applier_holds_back(applier, process, row))
        return false;
    if (span->start_lo > applier->key.replays_after || applier->key.replays_after == MOMENT_PAST) {
        if (applier->step->rebuild)
            history_note(history_of(applier), span->start_lo);
        return true;
    }
    if (span->start_lo < applier->key.unfinished_from ||
        spec_process(applier->monitor->spec, process)->shaping.readings ||
        (span->end_lo <= applier->key.replays_after && !span_is_ongoing(span)) ||
        span_is_instant(span))
        return false;
    reorder_add(&driver->streams[process], row);
    if (!span_is_ongoing(span))
        driver->progress.unsaved_from = min64(driver->progress.unsaved_from, span->end_lo);
    return false;
}

void replay_with_checkpoints(Applier *applier, RowReader *rows, const Delivery *last)
{
    feed_with_checkpoints(applier, rows, last, is_replayed, applier);
}

/* The key at hand, or the state without a key. Returns the cut, or MOMENT_FUTURE without one. */
static Moment load_before(Applier *applier, const char *identity, const bytea *present, Moment time)
{
    LiveDriver *driver = applier->driver;
    if (!present)
        return MOMENT_FUTURE;
    applier_load_key(applier, driver, present);
    const Checkpoint found = checkpoint_before(&applier->checkpoints, identity, time);
    if (live_cut(driver) < time && (!found.state || found.cut < live_cut(driver)))
        return live_cut(driver);
    if (!found.state)
        return MOMENT_FUTURE;
    load_checkpoint(driver, found.state, found.cut);
    driver->progress = (CheckpointProgress){.last_checkpoint = found.cut,
                                            .unsaved_from = MOMENT_FUTURE,
                                            .pruned_to = MOMENT_PAST,
                                            .final_before = driver->progress.final_before};
    begin_first_ends(driver, found.cut);
    return found.cut;
}

static void note_unfinished(void *context, const Row *row)
{
    Applier *applier = context;
    PUSH(applier->unfinished) = row->span.start_lo;
}

static int compare_moments(const void *a, const void *b, void *unused)
{
    return compare64(*(const Moment *)a, *(const Moment *)b);
}

void go_back_to_checkpoint(Applier *applier, Moment time)
{
    const History *history = history_of(applier);
    LiveDriver *driver = applier->driver;
    Moment cut =
        load_before(applier, applier->key.state->identity, applier->key.state->bytes, time);
    /* Without a checkpoint, the key has no row in an earlier cell, nor before its history. */
    const Moment joined_from =
        max64(history_cell_start(history, time), min64(time, applier->key.present.history_from));
    if (cut == MOMENT_FUTURE && applier->key.state->label)
        cut = load_before(applier, applier_template_identity(applier), applier->template,
                          joined_from);
    if (cut == MOMENT_FUTURE && applier->group)
        cut = load_before(applier, NO_KEY_IDENTITY, applier->root_template, joined_from);
    if (cut == MOMENT_FUTURE) {
        live_reset(driver);
        cut = MOMENT_PAST;
    }
    applier->key.replays_after = max64(cut, moment_previous(history->from));
    live_forget_ends(driver, applier->key.replays_after);
    applier->unfinished.count = 0;
    FOR_SLOTS (process, driver->sources)
        reorder_forget_ongoing(&driver->streams[process], note_unfinished, applier);
    host_sort(applier->unfinished.items, applier->unfinished.count, sizeof(Moment), compare_moments,
              NULL);
    applier->key.unfinished_from =
        applier->unfinished.count > 0 ? applier->unfinished.items[0] : MOMENT_FUTURE;
}

/* No repair could find a use for what it has. */
static bool was_idle(Applier *applier, const Checkpoint *oldest)
{
    const LiveDriver *driver = applier->driver;
    const Moment from = history_of(applier)->from;
    FOR_SLOTS (process, driver->sources & ~driver->shared)
        if (driver->streams[process].newest >= from)
            return false;
    if (applier->key.present.ahead.first != MOMENT_FUTURE || !oldest->state ||
        driver->progress.unsaved_from < from ||
        (driver->shared && driver->options.mode == MODE_EACH))
        return false;
    /* This step may have left the key's last rows in a checkpoint for where the history is about to
     * begin. */
    const LiveDriver *then = advance_copy(applier, oldest->state, moment_previous(from));
    FOR_SLOTS (process, driver->sources & ~driver->shared)
        if (then->streams[process].newest < driver->streams[process].newest)
            return false;
    return live_is_idle(then, MOMENT_FUTURE);
}

void prune_checkpoints(Applier *applier)
{
    Checkpoints *checkpoints = &applier->checkpoints;
    CheckpointProgress *progress = &applier->driver->progress;
    const Moment from = history_of(applier)->from;
    if (progress->pruned_to >= from || progress->last_checkpoint == MOMENT_PAST)
        return;
    progress->pruned_to = from;
    const Checkpoint oldest = checkpoint_before(checkpoints, checkpoints->identity, from);
    if (oldest.state)
        checkpoints_delete(checkpoints, MOMENT_PAST, moment_previous(oldest.cut));
    if (applier->table->has_all_keys && !applier->step->rebuild && was_idle(applier, &oldest))
        applier->key.is_idle = true;
}
