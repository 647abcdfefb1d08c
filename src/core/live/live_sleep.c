#include "core/live/live_sleep.h"

#include "core/flow/bands.h"
#include "core/live/live_preview.h"
#include "core/live/live_state.h"
#include "core/live/live_streams.h"

static const Process *process_of(const LiveDriver *driver, int process)
{
    return &driver->pattern->processes.items[process];
}

/* Returns the flow's cell of this kind that takes the process's rows, or NULL. */
static const FlowCell *inlet_cell(const LiveDriver *driver, int process, FlowKind kind)
{
    if (!driver->flow)
        return NULL;
    FOR_EACH (cell, driver->flow->inlets[process].cells)
        if ((*cell)->node->kind == kind)
            return *cell;
    return NULL;
}

static const Shaper *shaper_of(const LiveDriver *driver, int process)
{
    const FlowCell *rows = inlet_cell(driver, process, FLOW_ROWS);
    return rows ? &((const Base *)rows->own)->shaper : &driver->streams[process].shaper;
}

/* `previous` is the time of the last row that is settled. */
static bool has_silence(const LiveDriver *driver, int process, Moment previous, Moment present)
{
    const Duration limit = process_of(driver, process)->shaping.max_silence;
    if (limit == UNBOUNDED)
        return false;
    FOR_EACH (row, driver->streams[process].waiting) {
        if (moment_difference(row->span.start_lo, previous) >= limit)
            return true;
        previous = row->span.start_lo;
    }
    return moment_difference(present, previous) >= limit;
}

/* Returns the values of a signal from its last settled row on. */
static ValueRange unsettled_values(const LiveDriver *driver, int process, Moment present)
{
    const FlowCell *signal = inlet_cell(driver, process, FLOW_SIGNAL);
    ValueRange range = range_of_scalar(SCALAR_NUMBER, signal->track.latest);
    FOR_EACH (row, driver->streams[process].waiting)
        range = range_hull(range, range_of(word_as_number(row->value)));
    range.may_be_null |=
        signal->node->is_discrete ||
        has_silence(driver, process, tick_moment(signal->track.extent.last), present);
    return range;
}

static bool reading_turns(const Shaper *shaper, uint32_t flags)
{
    if (flags & ROW_UNKNOWN)
        return true;
    if (!shaper->is_open)
        return flags & ROW_HOLDS;
    return shaper->shaping->has_releases ? flags & ROW_RELEASES : !(flags & ROW_HOLDS);
}

/* Whether the process has readings, and goes on as it is if they go on as they are. */
static bool readings_are_steady(const LiveDriver *driver, int process, Moment present)
{
    const Shaper *shaper = shaper_of(driver, process);
    const FlowCell *rows = inlet_cell(driver, process, FLOW_ROWS);
    if (!shaper->shaping->readings || shaper->shaping->sampled || !shaper->has_previous ||
        shaper->ties.is_holding || (rows && rows->track.is_read && rows->track.latest.is_null))
        return false;
    FOR_EACH (row, driver->streams[process].waiting)
        if (reading_turns(shaper, row->flags))
            return false;
    return !has_silence(driver, process, shaper->previous.start_lo, present);
}

/* This and the next set the band to what the flow is still to get, and say if rows can be skipped.
 */
static bool look_at_readings(LiveDriver *driver, int process, Moment present, SleepPlan *plan)
{
    const bool is_steady = readings_are_steady(driver, process, present);
    plan->bands[process] =
        (ValueRange){0, !is_steady && driver->streams[process].waiting.count > 0, !is_steady};
    plan->open |= is_steady && shaper_of(driver, process)->is_open ? SLOT_BIT(process) : 0;
    return is_steady;
}

static bool look_at_signal(LiveDriver *driver, int process, Moment present, SleepPlan *plan)
{
    const ReorderBuffer *stream = &driver->streams[process];
    plan->bands[process] = unsettled_values(driver, process, present);
    return range_has_numbers(plan->bands[process]) &&
           moment_difference(present, stream->newest) < stream->shaper.shaping->max_silence;
}

static bool has_intervals(const LiveDriver *driver)
{
    FOR_SLOTS (process, driver->detector->plan->processes)
        if (driver->detector->lanes[process].intervals.count > 0)
            return true;
    FOR_SLOTS (process, driver->shaped)
        if (driver->streams[process].shaper.is_open ||
            driver->streams[process].shaper.chain.count > 0)
            return true;
    return driver->flow && flow_has_intervals(driver->flow);
}

/*
 * No skipped reading is as early as its stream's newest row. So the bands need to hold only from
 * the earliest of those rows on, whatever the rows before it still have to start or end.
 */
static bool find_bands(LiveDriver *driver, SlotSet signals, Moment present, SleepPlan *plan)
{
    Moment complete = MOMENT_FUTURE;
    FOR_SLOTS (process, driver->sources)
        complete = min64(complete, driver->streams[process].newest);
    live_run_on(driver, complete);
    FOR_SLOTS (process, signals)
        if (look_at_signal(driver, (int)process, present, plan))
            plan->processes |= SLOT_BIT(process);
    const bool found =
        plan->processes &&
        (!driver->flow || flow_find_bands(driver->flow, signals & plan->processes, plan->bands));
    plan->needs_every_reading = driver->flow && flow_looks_back(driver->flow);
    plan->awaits_only_silence =
        slot_set_size(driver->sources) == 1 && !plan->needs_every_reading && !has_intervals(driver);
    live_take_back(driver);
    return found;
}

bool live_plan_sleep(LiveDriver *driver, SleepPlan *plan)
{
    const KeyPresent *present = driver->options.present;
    const Moment advanced = driver->advanced;
    const Moment reached = max64(present->newest, advanced);
    SlotSet signals = 0;
    if (present_is_retired(present) || present->ahead.first != MOMENT_FUTURE)
        return false;
    live_keep_flow(driver);
    plan->processes = plan->open = 0;
    plan->until = MOMENT_FUTURE;
    FOR_SLOTS (process, driver->sources) {
        /* Each sample of such a signal is an interval. */
        if (process_of(driver, (int)process)->is_signal &&
            (inlet_cell(driver, (int)process, FLOW_ROWS) || (driver->shaped & SLOT_BIT(process))))
            return false;
        reorder_sort(&driver->streams[process]);
        if (inlet_cell(driver, (int)process, FLOW_SIGNAL))
            signals |= SLOT_BIT(process);
        else if (look_at_readings(driver, (int)process, reached, plan))
            plan->processes |= SLOT_BIT(process);
    }
    if (!find_bands(driver, signals, reached, plan))
        return false;
    FOR_SLOTS (process, plan->processes) {
        const Duration max_silence = process_of(driver, (int)process)->shaping.max_silence;
        const Moment newest = driver->streams[process].newest;
        plan->from[process] =
            max64(max64(moment_next(newest), live_admits(driver, (int)process, advanced)),
                  max64(present->exact_from, moment_next(driver->progress.last_checkpoint)));
        if (max_silence != UNBOUNDED)
            plan->until = min64(plan->until, moment_add(newest, max_silence));
    }
    /* A new row could take back what the time since the newest one has shown. */
    if (!live_shows_newest_row(driver))
        return false;
    plan->until = live_next_change(driver, plan->until);
    return true;
}

void live_take_skipped(LiveDriver *driver, int process, Moment time, double value)
{
    ReorderBuffer *stream = &driver->streams[process];
    const Shaper *shaper = shaper_of(driver, process);
    Row row = {.span = span_exact(time, time), .id = NO_ID};
    if (time <= stream->newest)
        return;
    if (process_of(driver, process)->is_signal)
        row.value = scalar_of_number(value).word;
    else
        row.flags = shaper->is_open ? ROW_HOLDS : 0;
    reorder_add(stream, &row);
    stream->newest = time;
    driver->progress.unsaved_from = min64(driver->progress.unsaved_from, time);
}
