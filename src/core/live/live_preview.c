#include "core/live/live_preview.h"

#include "core/flow/windows.h"
#include "core/live/live_search.h"
#include "core/live/live_state.h"
#include "core/live/live_streams.h"

/* The search for the next change begins with this step, and stops when it is this close. */
#define FIRST_STEP (INT64_C(1000) * 1000)
#define DUE_PRECISION (INT64_C(50) * 1000)
/* What has not changed after a century never will. A calendar is followed for only a few periods.
 */
#define LONGEST_WAIT (INT64_C(36525) * 24 * 60 * 60 * 1000 * 1000)
#define CALENDAR_PERIODS 8

/* The rows that wait behind an ongoing one have been acted on too. */
static void finish_flow(LiveDriver *driver)
{
    FOR_SLOTS (process, driver->flow->sources) {
        const ReorderBuffer *stream = &driver->streams[process];
        FOR_EACH (row, stream->waiting)
            if (row->span.start_lo < stream->reached)
                flow_push(driver->flow, (int)process, row, stream->reached);
        driver->frontiers[process] = stream->reached;
    }
    flow_run(driver->flow, driver->frontiers, MOMENT_FUTURE, true);
}

void live_run_on(LiveDriver *driver, Moment time)
{
    const Moment advanced = driver->advanced;
    const Moment ahead_after = driver->options.clock->ahead_after;
    SearchBackup *backup = &driver->backup;
    live_back_up_search(driver);
    driver->is_previewing = true;
    if (!backup->streams)
        backup->streams = NEW_ARRAY(ReorderBuffer, driver->pattern->processes.count);
    FOR_SLOTS (process, driver->sources) {
        reorder_copy(&backup->streams[process], &driver->streams[process]);
        if (time != MOMENT_PAST || ahead_after != MOMENT_FUTURE)
            reorder_forget_ends(&driver->streams[process], ahead_after);
    }
    driver->advanced = max64(advanced, time);
    live_settle(driver);
    driver->advanced = advanced;
}

static void begin_preview(LiveDriver *driver, Moment time)
{
    live_keep_flow(driver);
    live_run_on(driver, time);
    if (driver->flow)
        finish_flow(driver);
    live_show_streams(driver);
    detector_begin(driver->detector, MOMENT_FUTURE);
}

void live_take_back(LiveDriver *driver)
{
    driver->is_previewing = false;
    live_undo_search(driver);
    FOR_SLOTS (process, driver->sources)
        reorder_copy(&driver->streams[process], &driver->backup.streams[process]);
}

typedef struct RowTimes {
    Moment newest;    /* This is the latest start or finish that does not wait for the clock. */
    Moment first_end; /* This is the earliest finish that does. */
} RowTimes;

static RowTimes row_times(const LiveDriver *driver)
{
    RowTimes times = {.newest = MOMENT_PAST, .first_end = MOMENT_FUTURE};
    FOR_SLOTS (process, driver->sources) {
        const ReorderBuffer *stream = &driver->streams[process];
        times.newest = max64(times.newest, stream->newest);
        if (stream->shaper.shaping->readings)
            continue;
        FOR_EACH (row, stream->waiting) {
            if (span_is_ongoing(&row->span) || !moment_is_finite(row->span.end_lo))
                continue;
            if (row->span.end_lo > driver->options.clock->ahead_after)
                times.first_end = min64(times.first_end, row->span.end_lo);
            else
                times.newest = max64(times.newest, row->span.end_lo);
        }
    }
    return times;
}

/* Returns the time as of which the live table is to show the key. */
static Moment move_present(const LiveDriver *driver)
{
    KeyPresent *present = driver->options.present;
    const StepClock *clock = driver->options.clock;
    const Duration skew = driver->options.skew;
    const RowTimes times = row_times(driver);
    present_note_newest(present, clock, times.newest);
    present->first_end_ahead = times.first_end;
    if (clock->group_present)
        present->shown = *clock->group_present;
    else if (skew != UNBOUNDED)
        present->shown = max64(present->shown, moment_add(present_time(present, clock), -skew));
    return present->shown;
}

void live_preview(LiveDriver *driver)
{
    const Moment time = move_present(driver);
    /* A key that has had its first solution keeps its present, since a repair can take that back.
     */
    if (driver->detector->is_finished)
        return;
    begin_preview(driver, time);
    for (const Solution *solution; (solution = detector_next(driver->detector));)
        live_report(driver, solution);
    live_take_back(driver);
    live_end_search(driver, MOMENT_FUTURE);
}

/* Counts the solutions of a preview at that time. Returns -1 if it knows one otherwise than
 * reported. */
static int count_unchanged(LiveDriver *driver, Moment time)
{
    bool changes = false;
    int count = 0;
    begin_preview(driver, time);
    for (const Solution *solution; (solution = detector_next(driver->detector)); count++) {
        const LedgerEntry *entry = reported_find(&driver->reported, solution);
        changes |= !entry || entry->known != reported_describe(&driver->reported, solution).known;
        if (entry && entry->solution_id == DECLINED_SOLUTION)
            detector_decline(driver->detector);
    }
    live_take_back(driver);
    reported_end_search(&driver->reported, MOMENT_PAST, MOMENT_PAST);
    return changes ? -1 : count;
}

/* Whether a preview at that time would find a new solution, or know more of one. */
static bool changes_by(LiveDriver *driver, Moment time)
{
    return count_unchanged(driver, time) < 0;
}

bool live_shows_newest_row(LiveDriver *driver)
{
    const KeyPresent *present = driver->options.present;
    return present->shown <= present->newest || driver->detector->is_finished ||
           count_unchanged(driver, present->newest) == driver->reported.entries.count;
}

static Moment after_some_periods(const LiveDriver *driver, const FlowNode *node, Moment from)
{
    for (int i = 0; i < CALENDAR_PERIODS; i++)
        driver->options.evaluator->find_period(node->calendar, from, &from);
    return from;
}

/* To look further ahead than this would cost more than to visit the key again. */
static Moment end_of_cheap_future(const LiveDriver *driver, Moment from)
{
    Moment earliest = MOMENT_FUTURE;
    if (!driver->flow)
        return earliest;
    FOR_EACH (cell, driver->flow->active) {
        if ((*cell)->node->kind == FLOW_CALENDAR)
            earliest = min64(earliest, after_some_periods(driver, (*cell)->node, from));
        else if ((*cell)->node->kind == FLOW_WINDOW || (*cell)->node->kind == FLOW_AGO)
            earliest = min64(earliest,
                             max64(window_after_some_entries(*cell), moment_add(from, FIRST_STEP)));
    }
    return earliest;
}

/* Passing time takes no change back, so bisection finds a time just before the first one. */
static Moment last_unchanged(LiveDriver *driver, Moment unchanged, Moment changed)
{
    for (Duration step = FIRST_STEP; changed - unchanged > DUE_PRECISION;) {
        step = min64(step, (changed - unchanged) / 2);
        if (changes_by(driver, unchanged + step))
            changed = unchanged + step;
        else {
            unchanged += step;
            step *= 8;
        }
    }
    return unchanged;
}

Moment live_next_change(LiveDriver *driver, Moment limit)
{
    const Moment from = max64(driver->options.present->shown, driver->advanced);
    if (driver->detector->is_finished)
        return limit;
    limit = min64(limit, end_of_cheap_future(driver, from));
    const Moment until = min64(moment_previous(limit), moment_add(from, LONGEST_WAIT));
    return until <= from || !changes_by(driver, until)
               ? limit
               : moment_next(last_unchanged(driver, from, until));
}

Moment live_next_due(LiveDriver *driver, Moment known)
{
    const KeyPresent *present = driver->options.present;
    const StepClock *clock = driver->options.clock;
    const Duration skew = driver->options.skew;
    const Moment first_row = min64(present->ahead.first, row_times(driver).first_end);
    known = min64(known > clock->now ? known : MOMENT_FUTURE, first_row);
    if (!present_moves(present, clock) || skew == UNBOUNDED || driver->detector->is_finished)
        return first_row;
    const Duration behind = min64(DURATION_MAX, present->lag + skew);
    return moment_add(live_next_change(driver, moment_add(known, -behind)), behind);
}
