#include "core/live/live_driver.h"

#include "core/drive/driver.h"

/* However small the skew, a new key can begin this many shared intervals ago. */
#define TEMPLATE_INTERVALS 500
/* A key that is not stored goes through the same periods again at the next advance. */
#define MAX_REPEATED_ROUNDS 2
/*
 * Where a key has several streams, their rows seldom come in order. So the last few stay unsettled,
 * and one that comes between them needs no repair. The preview shows them at once all the same.
 */
#define GRACE (INT64_C(60) * 1000 * 1000)
#define GRACE_ROWS 16

/* How far one stream's rows of a delivery have been read. */
typedef struct Intake {
    Moment admits; /* lateness is judged as before the delivery, whose rows can be in any order */
    bool has_more;
    Moment unread_from;
    Rows finishes; /* they wait until every row with their start is in */
} Intake;

static Moment earlier_by(Moment time, Duration duration)
{
    return duration == UNBOUNDED ? MOMENT_PAST : moment_floor(moment_widen(time) - duration);
}

Duration live_skew(const LiveDriver *driver)
{
    const LiveOptions *options = &driver->options;
    return options->is_maintained ? max64(options->skew, options->lateness) : options->skew;
}

static Moment less_skew(const LiveDriver *driver, Moment time)
{
    const LiveOptions *options = &driver->options;
    return min64(earlier_by(time, live_skew(driver)),
                 options->is_maintained ? options->clock->now : MOMENT_FUTURE);
}

static bool has_grace(const LiveDriver *driver)
{
    return driver->options.is_maintained && live_skew(driver) == 0 &&
           slot_set_size(driver->sources) > 1;
}

/* A plain monitor can't repair, so its shared rows must be late for all keys or for none. */
static Horizon horizon_of(const LiveDriver *driver, int process)
{
    const SlotSet unbound = driver->options.is_maintained ? 0 : driver->shared;
    Moment reached = earlier_by(driver->streams[process].newest, driver->options.lateness);
    FOR_SLOTS (other, driver->options.skew == UNBOUNDED || (unbound & SLOT_BIT(process))
                          ? 0
                          : driver->sources & ~unbound)
        reached = max64(reached, less_skew(driver, driver->streams[other].newest));
    if (has_grace(driver))
        reached = max64(earlier_by(reached, GRACE), min64(reached, driver->crowded_until));
    const Moment promised = max64(
        driver->advanced, driver->floors ? moment_previous(driver->floors[process]) : MOMENT_PAST);
    if (promised == MOMENT_PAST)
        return (Horizon){reached, reached};
    return (Horizon){max64(reached, moment_next(promised)), max64(reached, promised)};
}

static void admit(LiveDriver *driver, int process, const Row *row)
{
    Moment admits = driver->intakes[process].admits;
    if (row->span.start_lo >= admits) {
        reorder_add(&driver->streams[process], row);
        driver->oldest[process] = min64(driver->oldest[process], row->span.start_lo);
    } else
        driver->options.miss(driver->options.context, MISHAP_LATE, process, row, admits);
}

static void admit_finish(LiveDriver *driver, int process, const Row *row)
{
    Moment admits = driver->intakes[process].admits;
    bool is_ongoing = span_is_ongoing(&row->span);
    if (!is_ongoing && row->span.end_lo < admits)
        driver->options.miss(driver->options.context,
                             row->flags & ROW_MAY_FINISH ? MISHAP_LATE : MISHAP_LATE_FINISH,
                             process, row, admits);
    else if (reorder_finish_row(&driver->streams[process], row))
        return;
    else if (row->flags & ROW_MAY_FINISH)
        admit(driver, process, row);
    else if (!is_ongoing)
        driver->options.miss(driver->options.context, MISHAP_UNKNOWN_FINISH, process, row, admits);
}

static void take_block(LiveDriver *driver, RowReader *reader, int process)
{
    Intake *intake = &driver->intakes[process];
    RowBlock block = reader->read(reader, process);
    bool is_reading = driver->pattern->processes.items[process].shaping.readings;
    host_check_interrupts();
    intake->has_more = !block.is_last;
    for (int i = 0; i < block.count; i++) {
        Row row = row_unpack(&reader->format, is_reading,
                             block.words + (ptrdiff_t)i * reader->format.width);
        intake->unread_from = row.span.start_lo;
        if (row.flags & (ROW_FINISHES | ROW_MAY_FINISH))
            PUSH(intake->finishes) = row;
        else
            admit(driver, process, &row);
    }

    int kept = 0;
    FOR_EACH (row, intake->finishes) {
        if (intake->has_more && row->span.start_lo == intake->unread_from)
            intake->finishes.items[kept++] = *row;
        else
            admit_finish(driver, process, row);
    }
    intake->finishes.count = kept;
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

static void settle(LiveDriver *driver, int process)
{
    const Intake *intake = &driver->intakes[process];
    ReorderBuffer *stream = &driver->streams[process];
    Horizon horizon = horizon_of(driver, process);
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
    if (live_is_revisable(driver))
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
        settle(driver, (int)process);
    if (driver->flow)
        run_flow(driver);
}

static void pull(Producer *producer, int process)
{
    LiveDriver *driver = (LiveDriver *)producer;
    take_block(driver, driver->rows, process);
    if (!driver->intakes[process].has_more)
        producer->pullable &= ~SLOT_BIT(process);
    if (driver->shaped & SLOT_BIT(process))
        settle(driver, process);
    else if (producer->pullable)
        live_settle(driver);
    /* Only for the order of pulling. The true one is known when the stream is foreseen. */
    FOR_SLOTS (each, driver->flow ? producer->pullable : SLOT_BIT(process))
        producer->lanes[each].horizon = driver->intakes[each].unread_from;
}

static void add_flow(LiveDriver *driver)
{
    const LiveOptions *options = &driver->options;
    const SlotSet members = driver->detector->plan->processes;
    Lane *lanes = driver->producer.lanes;
    driver->flow = flow_new(options->flow, options->evaluator, NULL, lanes);
    flow_set_end(driver->flow, MOMENT_PAST, false);
    driver->flow->scope.wants_measures = true;
    const SlotSet filled = flow_start(driver->flow, members, 0);
    driver->shaped = members & ~filled;
    driver->sources = driver->shaped | driver->flow->sources;
    ASSERT(!(driver->shaped & driver->flow->sources));
    for (int process = 0; process < driver->pattern->processes.count; process++)
        lanes[process].evaluator = options->evaluator;
    for (int slot = 0; slot < driver->pattern->slot_count; slot++)
        if (filled & SLOT_BIT(driver->pattern->process_of[slot]))
            driver->reported.flowing |= SLOT_BIT(slot);
}

LiveDriver *live_new(const PatternPlan *plan, const LiveOptions *options, const IdOrder *ids)
{
    const Pattern *pattern = plan->pattern;
    LiveDriver *driver = NEW(LiveDriver);
    DetectorOptions detecting = {.mode = options->mode,
                                 .revisits = true,
                                 .first_end = MOMENT_PAST,
                                 .last_end = MOMENT_FUTURE,
                                 .memory = options->memory};
    driver->pattern = pattern;
    driver->options = *options;
    driver->producer =
        (Producer){lanes_new(pattern->processes.count, ids), 0, pull, live_foresee, live_retract};
    driver->detector = detector_new(plan, &detecting, driver->producer.lanes);
    driver->streams = NEW_ARRAY(ReorderBuffer, pattern->processes.count);
    driver->intakes = NEW_ARRAY(Intake, pattern->processes.count);
    driver->reported.slot_count = pattern->slot_count;
    driver->sources = driver->shaped = first_slots(pattern->processes.count);
    if (options->flow)
        add_flow(driver);
    driver->shared = options->keyed_by_formulas;
    for (int process = 0; process < pattern->processes.count; process++) {
        driver->shared |= pattern->processes.items[process].keyed ? 0 : SLOT_BIT(process);
        driver->oldest[process] = MOMENT_FUTURE;
        driver->streams[process].holds_ends = options->is_maintained;
    }
    driver->shared = driver->sources & ~driver->shared ? driver->shared & driver->sources : 0;
    live_reset(driver);
    return driver;
}

void live_renew(LiveDriver *driver, const IdOrder *ids)
{
    for (int process = 0; process < driver->pattern->processes.count; process++) {
        driver->producer.lanes[process].ids = ids[process];
        driver->oldest[process] = MOMENT_FUTURE;
    }
}

void live_reset(LiveDriver *driver)
{
    detector_reset(driver->detector);
    for (int process = 0; process < driver->pattern->processes.count; process++) {
        Lane *lane = &driver->detector->lanes[process];
        lane_clear(lane);
        reorder_start(&driver->streams[process], &driver->pattern->processes.items[process].shaping,
                      lane->ids, &lane->intervals);
    }
    driver->reported.entries.count = driver->reported.serials.count = 0;
    driver->last_shared_use = driver->failed_until = driver->crowded_until = MOMENT_PAST;
    driver->milestones = (Milestones){MOMENT_PAST, MOMENT_FUTURE, 0, MOMENT_PAST, MOMENT_PAST};
    driver->settled_flow.count = 0;
    driver->has_news = false;
    if (!driver->flow)
        return;
    driver->flow->calendar_rounds = 0;
    flow_start(driver->flow, driver->detector->plan->processes, 0);
}

Moment live_admits(LiveDriver *driver, int process, Moment advanced)
{
    driver->advanced = advanced;
    driver->floors = NULL;
    return reorder_admits(&driver->streams[process], horizon_of(driver, process));
}

void live_find_floors(LiveDriver *driver, Moment advanced, Moment *floors)
{
    FOR_SLOTS (process, driver->sources) {
        const Moment admits = live_admits(driver, (int)process, advanced);
        floors[process] = admits > moment_next(horizon_of(driver, (int)process).acts_until)
                              ? admits
                              : MOMENT_PAST;
    }
}

SlotSet live_skimmed(const LiveDriver *driver)
{
    SlotSet readings = 0;
    FOR_SLOTS (process, driver->shared & driver->shaped)
        if (driver->pattern->processes.items[process].shaping.readings)
            readings |= SLOT_BIT(process);
    return readings;
}

void live_catch_up(LiveDriver *driver, const LiveDriver *template)
{
    FOR_SLOTS (process, live_skimmed(driver))
        reorder_catch_up(&driver->streams[process], &template->streams[process]);
}

int64_t live_shared_turns(const LiveDriver *driver)
{
    int64_t turns = 0;
    FOR_SLOTS (process, live_skimmed(driver))
        turns += driver->streams[process].shaper.turns;
    return turns;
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
    FOR_SLOTS (process, driver->sources) {
        if (driver->pattern->processes.items[process].shaping.readings)
            continue;
        FOR_EACH (row, driver->streams[process].waiting)
            if (row->span.end_lo > time && !span_is_ongoing(&row->span))
                first = min64(first, row->span.end_lo);
    }
    return first;
}

void live_feed(LiveDriver *driver, const Delivery *delivery)
{
    driver->rows = delivery->rows;
    driver->producer.pullable = delivery->processes & driver->sources;
    driver->updates_ongoing = delivery->updates_ongoing;
    driver->updates_measures = delivery->updates_measures;
    driver->is_partial = delivery->is_partial;
    live_restore_flow(driver);
    FOR_SLOTS (process, driver->sources)
        driver->intakes[process].admits = live_admits(driver, (int)process, delivery->advanced);
    driver->advanced = max64(delivery->advanced, delivery->advances_to);
    driver->floors = delivery->floors;
    FOR_SLOTS (process, driver->producer.pullable) {
        driver->streams[process].newest =
            max64(driver->streams[process].newest, delivery->newest[process]);
        driver->intakes[process].has_more = true;
        driver->intakes[process].unread_from = MOMENT_PAST;
        delivery->rows->rewind(delivery->rows, (int)process);
    }

    Driver loop = driver_start(&driver->producer, driver->detector);
    for (const Solution *solution; (solution = driver_next(&loop));)
        live_report(driver, solution);
    if (driver->knows_more && !driver->is_partial)
        live_preview(driver);
    driver->crowded_until = MOMENT_PAST;
    driver->has_news |= (delivery->processes & driver->sources & ~live_skimmed(driver)) ||
                        (driver->flow && driver->flow->calendar_rounds > MAX_REPEATED_ROUNDS);
}

void live_limit_template(LiveDriver *driver, const Delivery *delivery)
{
    /* A flow keeps samples too. */
    Moment from = driver->flow ? MOMENT_FUTURE : MOMENT_PAST;
    Moment newest = MOMENT_PAST;
    FOR_SLOTS (process, driver->flow ? driver->shared & delivery->processes : 0)
        newest = max64(newest, delivery->newest[process]);
    FOR_SLOTS (process, driver->shared) {
        const Intervals *kept = &driver->detector->lanes[process].intervals;
        newest = max64(newest, driver->streams[process].newest);
        if (kept->count > 2 * TEMPLATE_INTERVALS)
            from = max64(from, kept->items[kept->count - TEMPLATE_INTERVALS].span.start_lo);
    }
    from = min64(from, less_skew(driver, newest));
    FOR_SLOTS (process, driver->sources & ~driver->shared)
        driver->streams[process].newest = max64(driver->streams[process].newest, from);
}

Moment live_horizon(const LiveDriver *driver)
{
    Moment horizon = MOMENT_FUTURE;
    FOR_SLOTS (process, driver->sources & ~driver->shared)
        horizon = min64(horizon, horizon_of(driver, (int)process).acts_until);
    return horizon;
}

bool live_is_idle(const LiveDriver *driver, Moment first_shared_end)
{
    for (int process = 0; process < driver->pattern->processes.count; process++) {
        const ReorderBuffer *stream = &driver->streams[process];
        if (!(driver->shared & SLOT_BIT(process)) &&
            (stream->newest > driver->advanced || !reorder_is_idle(stream) ||
             driver->detector->lanes[process].intervals.count > 0))
            return false;
    }
    /* A formula is judged from its key's first row on, for good. */
    return !driver->flow && !driver->detector->is_finished && driver->reported.entries.count == 0 &&
           driver->last_shared_use < first_shared_end;
}

Moment live_first_end(const LiveDriver *driver)
{
    Moment first = MOMENT_FUTURE;
    FOR_SLOTS (process, driver->shared)
        FOR_EACH (interval, driver->detector->lanes[process].intervals)
            first = min64(first, interval->span.end_hi);
    return first;
}
