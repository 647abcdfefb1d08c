#include "core/live/live_streams.h"

/* The grace covers this many of a stream's last rows at most. */
#define GRACE_ROWS 16

Horizon live_stream_horizon(const LiveDriver *driver, int process)
{
    const LiveOptions *options = &driver->options;
    const SlotSet skewed = driver->sources & ~(options->skew_covers_shared ? 0 : driver->shared);
    Moment reached = moment_earlier_by(driver->streams[process].newest, options->lateness);
    if (skewed & SLOT_BIT(process)) {
        FOR_SLOTS (other, skewed) {
            const Moment other_reached =
                moment_earlier_by(driver->streams[other].newest, options->skew);
            reached = max64(reached, min64(other_reached, options->clock->settles_until));
        }
    }
    if (slot_set_size(driver->sources) > 1)
        reached = max64(moment_earlier_by(reached, options->grace),
                        min64(reached, driver->crowded_until));
    const Moment promised = max64(
        driver->advanced, driver->floors ? moment_previous(driver->floors[process]) : MOMENT_PAST);
    if (promised == MOMENT_PAST)
        return (Horizon){reached, reached};
    return (Horizon){max64(reached, moment_next(promised)), max64(reached, promised)};
}

typedef struct Inflow {
    LiveDriver *driver;
    int process;
} Inflow;

static void push_row(void *context, const Row *row)
{
    const Inflow *inflow = context;
    flow_push(inflow->driver->flow, inflow->process, row, MOMENT_PAST);
}

static void limit_grace(LiveDriver *driver, int process)
{
    ReorderBuffer *stream = &driver->streams[process];
    if (stream->waiting.count <= GRACE_ROWS)
        return;
    reorder_sort(stream);
    const Row *last_settled = &stream->waiting.items[stream->waiting.count - GRACE_ROWS - 1];
    driver->crowded_until = max64(driver->crowded_until, last_settled->span.start_lo);
}

void live_settle_stream(LiveDriver *driver, int process)
{
    const StreamIntake *intake = &driver->intakes[process];
    ReorderBuffer *stream = &driver->streams[process];
    Horizon horizon = live_stream_horizon(driver, process);
    if (intake->has_more) {
        horizon.first_start =
            max64(intake->admits, min64(horizon.first_start, intake->unread_from));
        horizon.acts_until = min64(horizon.acts_until, moment_previous(intake->unread_from));
    }
    if (!(driver->shaped & SLOT_BIT(process))) {
        driver->frontiers[process] =
            reorder_release(stream, horizon, push_row, &(Inflow){driver, process});
        return;
    }
    horizon.first_start = max64(horizon.first_start, stream->reached);
    reorder_settle(stream, horizon);
    stream->reached = stream->shaper.present;
}

/* Calendars keep pace with the rows that are being read. */
static void run_flow(LiveDriver *driver)
{
    Moment pace = MOMENT_FUTURE;
    FOR_SLOTS (process, driver->flow->sources & driver->producer.pullable)
        pace = min64(pace, driver->frontiers[process]);
    flow_run(driver->flow, driver->frontiers, pace, false);
}

void live_settle(LiveDriver *driver)
{
    FOR_SLOTS (process, driver->sources)
        limit_grace(driver, (int)process);
    FOR_SLOTS (process, driver->sources)
        live_settle_stream(driver, (int)process);
    if (driver->flow)
        run_flow(driver);
}

Moment live_admits(LiveDriver *driver, int process, Moment advanced)
{
    driver->advanced = advanced;
    driver->floors = NULL;
    return reorder_admits(&driver->streams[process], live_stream_horizon(driver, process));
}

Moment live_horizon(const LiveDriver *driver)
{
    Moment horizon = MOMENT_FUTURE;
    FOR_SLOTS (process, driver->sources & ~driver->shared)
        horizon = min64(horizon, live_stream_horizon(driver, (int)process).acts_until);
    return horizon;
}

void live_find_floors(LiveDriver *driver, Moment advanced, Moment *floors)
{
    FOR_SLOTS (process, driver->sources) {
        const Moment admits = live_admits(driver, (int)process, advanced);
        floors[process] = admits > moment_next(live_stream_horizon(driver, (int)process).acts_until)
                              ? admits
                              : MOMENT_PAST;
    }
}

bool live_has_settled(const LiveDriver *driver, Moment time)
{
    FOR_SLOTS (process, driver->sources)
        if (driver->streams[process].reached <= time)
            return false;
    return true;
}

Moment live_cut(const LiveDriver *driver)
{
    Moment cut = MOMENT_PAST;
    FOR_SLOTS (process, driver->sources)
        cut = max64(cut, max64(driver->streams[process].newest,
                               moment_previous(driver->streams[process].reached)));
    return cut;
}

void live_forget_ends(LiveDriver *driver, Moment time)
{
    FOR_SLOTS (process, driver->sources)
        reorder_forget_ends(&driver->streams[process], time);
}

Moment live_first_end_after(const LiveDriver *driver, Moment time)
{
    Moment first = MOMENT_FUTURE;
    FOR_SLOTS (process, driver->sources)
        first = min64(first, reorder_first_end_after(&driver->streams[process], time));
    return first;
}

bool live_last_sample(LiveDriver *driver, int process, Row *sample)
{
    ReorderBuffer *stream = &driver->streams[process];
    reorder_sort(stream);
    *sample = (Row){.span = span_exact(stream->newest, stream->newest), .id = NO_ID};
    if (stream->waiting.count > 0) {
        sample->value = LAST(stream->waiting).value;
        return true;
    }
    if (stream->newest == MOMENT_PAST || !(driver->flow->sources & SLOT_BIT(process)))
        return false;
    const FlowCell *cell = &driver->flow->cells[driver->flow->scope.plan->state_of[process]];
    const Scalar latest = cell->track.latest;
    sample->value = latest.is_null ? scalar_of_number(NAN).word : latest.word;
    return !latest.is_null || cell->node->values == SCALAR_NUMBER;
}
