#include "pg/live/repair/checkpointing.h"

#include "pg/exec/request.h"
#include "pg/live/input/poll.h"
#include "pg/rows/key_identity.h"
#include "pg/types/datums.h"

/* Between two checkpoints there are at least this many rows, and one for each of their bytes. */
#define SPACING 1000
/* Where no checkpoint is needed. */
#define LONG_STRETCH 16

static History *history_of(const Applier *applier)
{
    return &applier->maintenance->history;
}

static void load_checkpoint(LiveDriver *driver, const bytea *state, Moment cut)
{
    applier_load(driver, state);
    live_forget_ends(driver, cut);
}

static void add_checkpoint(Applier *applier, LiveDriver *driver, Moment cut)
{
    ASSERT(live_cut(driver) <= cut);
    live_save(driver, STATE_CHECKPOINT, &applier->bytes);
    checkpoints_add(&applier->checkpoints, cut, driver->detector->next_end, &applier->bytes);
}

static void add_own_checkpoint(Applier *applier, Moment cut)
{
    Milestones *milestones = &applier->driver->milestones;
    milestones->last_checkpoint = cut;
    milestones->unsaved_from = live_first_end_after(applier->driver, cut);
    milestones->unsaved_rows = 0;
    add_checkpoint(applier, applier->driver, cut);
}

static bool is_due_before(const Applier *applier, Moment time)
{
    const Moment unsaved_from = applier->driver->milestones.unsaved_from;
    return unsaved_from != MOMENT_FUTURE &&
           history_cell_end(history_of(applier), unsaved_from) < time;
}

static void leave_cells_before(Applier *applier, Moment time)
{
    const Milestones *milestones = &applier->driver->milestones;
    while (is_due_before(applier, time))
        add_own_checkpoint(applier,
                           max64(live_cut(applier->driver),
                                 history_cell_end(history_of(applier), milestones->unsaved_from)));
}

void milestones_save(Applier *applier, Moment cut)
{
    leave_cells_before(applier, cut);
    if (applier->driver->milestones.last_checkpoint < cut)
        add_own_checkpoint(applier, cut);
}

bool milestones_have_passed(const Applier *applier, Moment time)
{
    return time <= applier->driver->milestones.last_checkpoint ||
           (time != MOMENT_FUTURE &&
            history_cell_end(history_of(applier), time) < live_cut(applier->driver));
}

static LiveDriver *feed_spare(Applier *applier, const Checkpoint *from, Delivery delivery)
{
    const Outlet outlet = applier->outlet;
    LiveDriver *driver = applier_spare(applier, 1);
    load_checkpoint(driver, from->state, from->cut);
    if (!from->state)
        driver->milestones.final_before = applier->driver->milestones.final_before;
    delivery.is_partial = true;
    applier->outlet = OUTLET_NONE;
    applier_feed(applier, driver, &delivery);
    applier->outlet = outlet;
    return driver;
}

LiveDriver *milestones_conclude(Applier *applier, const bytea *state, Moment cut)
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
    Milestones *milestones = &applier->driver->milestones;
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
        milestones->last_checkpoint = max64(milestones->last_checkpoint, done);
    }
}

static int64 rows_between_checkpoints(const Applier *applier)
{
    const int64 size = Max(applier->bytes.count, SPACING);
    return Max(1, within_work_mem(SPACING) * size / SPACING);
}

/* Takes the next rows, as far as they can go without a checkpoint. */
static void take_stretch(Applier *applier, Moment next)
{
    const History *history = history_of(applier);
    Milestones *milestones = &applier->driver->milestones;
    leave_cells_before(applier, next);
    const Moment cut = live_cut(applier->driver);
    const Moment cell_end = history_cell_end(history, max64(next, cut));
    /* A replay leaves stretches whole that have grown a little. */
    const int64 wanted =
        rows_between_checkpoints(applier) * (cell_end < history->keeps_from     ? LONG_STRETCH
                                             : applier->outlet == OUTLET_REPAIR ? 2
                                                                                : 1);
    stretch_take(applier->stretch, max64(next, cut), cell_end,
                 Max(wanted - milestones->unsaved_rows, wanted / 2));
    const Moment first_time = stretch_first_time_after(applier->stretch, MOMENT_PAST);
    if (milestones_have_passed(applier, first_time))
        bring_checkpoints_up(applier, first_time);
    milestones->unsaved_from =
        min64(milestones->unsaved_from,
              first_time > milestones->last_checkpoint
                  ? first_time
                  : stretch_first_time_after(applier->stretch, milestones->last_checkpoint));
    milestones->unsaved_rows += applier->stretch->count;
}

static void save_if_spaced(Applier *applier)
{
    const Milestones *milestones = &applier->driver->milestones;
    const Moment cut = live_cut(applier->driver);
    if (milestones->unsaved_rows < rows_between_checkpoints(applier) ||
        cut < history_of(applier)->keeps_from || cut <= milestones->last_checkpoint)
        return;
    live_save(applier->driver, STATE_CHECKPOINT, &applier->bytes);
    if (milestones->unsaved_rows >= rows_between_checkpoints(applier))
        milestones_save(applier, cut);
}

void milestones_feed(Applier *applier, RowReader *rows, const Delivery *last, RowFilter keeps,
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
        is_last = !has_rows && (last->is_partial || !is_due_before(applier, last->advances_to));

        Delivery delivery = takes_rows ? stretch_deliver(stretch, MOMENT_FUTURE) : (Delivery){0};
        delivery.advanced = last->advanced;
        delivery.advances_to = is_last ? last->advances_to : MOMENT_PAST;
        delivery.updates_ongoing = is_last && last->updates_ongoing;
        delivery.updates_measures = is_last && last->updates_measures;
        delivery.is_partial = !is_last || last->is_partial;
        delivery.floors = delivery.is_partial ? NULL : applier->floors;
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
    driver->oldest[process] = min64(driver->oldest[process], span->start_lo);
    if (span->start_lo > history->last_start &&
        (is_polled(applier->monitor) ||
         process_has_samples(spec_process(applier->monitor->spec, process)))) {
        if (applier->maintenance->lists_future)
            applier_miss(applier, process, row, miss_from_future(history->monitor));
        return false;
    }
    if (applier_holds_back(applier, process, row))
        return false;
    if (span->start_lo > applier->replays_after || applier->replays_after == MOMENT_PAST) {
        if (applier->hooks)
            history_note(history_of(applier), span->start_lo);
        return true;
    }
    if (span->start_lo < applier->unfinished_from ||
        spec_process(applier->monitor->spec, process)->shaping.readings ||
        (span->end_lo <= applier->replays_after && !span_is_ongoing(span)) || span_is_instant(span))
        return false;
    reorder_add(&driver->streams[process], row);
    if (!span_is_ongoing(span))
        driver->milestones.unsaved_from = min64(driver->milestones.unsaved_from, span->end_lo);
    return false;
}

void milestones_replay(Applier *applier, RowReader *rows, const Delivery *last)
{
    milestones_feed(applier, rows, last, is_replayed, applier);
}

/* The key at hand, or the state without a key. Returns the cut, or MOMENT_FUTURE without one. */
static Moment load_before(Applier *applier, const char *identity, const bytea *present, Moment time)
{
    LiveDriver *driver = applier->driver;
    if (!present)
        return MOMENT_FUTURE;
    applier_load_key(applier, driver, present);
    if (live_cut(driver) < time)
        return live_cut(driver);
    const Checkpoint found = checkpoint_before(&applier->checkpoints, identity, time);
    if (!found.state)
        return MOMENT_FUTURE;
    load_checkpoint(driver, found.state, found.cut);
    driver->milestones =
        (Milestones){found.cut, MOMENT_FUTURE, 0, MOMENT_PAST, driver->milestones.final_before};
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

void milestones_go_back(Applier *applier, const bytea *present, Moment time)
{
    const History *history = history_of(applier);
    LiveDriver *driver = applier->driver;
    Moment cut = load_before(applier, applier->state->identity, present, time);
    /* Without a checkpoint, the key has no row in an earlier cell. */
    if (cut == MOMENT_FUTURE && applier->state->label)
        cut = load_before(applier, NO_KEY_IDENTITY, applier->template,
                          history_cell_start(history, time));
    if (cut == MOMENT_FUTURE) {
        live_reset(driver);
        cut = MOMENT_PAST;
    }
    applier->replays_after = max64(cut, moment_previous(history->from));
    live_forget_ends(driver, applier->replays_after);
    applier->unfinished.count = 0;
    FOR_SLOTS (process, driver->sources)
        reorder_forget_ongoing(&driver->streams[process], note_unfinished, applier);
    host_sort(applier->unfinished.items, applier->unfinished.count, sizeof(Moment), compare_moments,
              NULL);
    applier->unfinished_from =
        applier->unfinished.count > 0 ? applier->unfinished.items[0] : MOMENT_FUTURE;
    driver->reported.entries.count = driver->reported.serials.count = 0;
}

/* No repair could find a use for what it has. */
static bool was_idle(Applier *applier, const Checkpoint *oldest)
{
    const LiveDriver *driver = applier->driver;
    const Moment from = history_of(applier)->from;
    FOR_SLOTS (process, driver->sources & ~driver->shared)
        if (driver->streams[process].newest >= from)
            return false;
    if (applier->present.ahead.first != MOMENT_FUTURE || !oldest->state ||
        driver->milestones.unsaved_from < from || driver->flow ||
        (driver->shared && driver->options.mode == MODE_EACH))
        return false;
    return live_is_idle(milestones_conclude(applier, oldest->state, moment_previous(from)),
                        MOMENT_FUTURE);
}

void milestones_prune(Applier *applier)
{
    Checkpoints *checkpoints = &applier->checkpoints;
    Milestones *milestones = &applier->driver->milestones;
    const Moment from = history_of(applier)->from;
    if (milestones->pruned_to >= from || milestones->last_checkpoint == MOMENT_PAST)
        return;
    milestones->pruned_to = from;
    const Checkpoint oldest = checkpoint_before(checkpoints, checkpoints->identity, from);
    if (oldest.state)
        checkpoints_delete(checkpoints, MOMENT_PAST, moment_previous(oldest.cut));
    if (applier->table->has_all_keys && !applier->hooks && was_idle(applier, &oldest))
        applier->is_worth_keeping = false;
}
