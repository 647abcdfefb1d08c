#include "core/drive/live_driver.h"

#include "core/drive/driver.h"

/* However small the skew, a new key can begin this many shared intervals ago. */
#define TEMPLATE_INTERVALS 500

/* How far one stream's rows of a delivery have been read. */
typedef struct Intake {
    Moment admits; /* lateness is judged as before the delivery, whose rows can be in any order */
    bool has_more;
    Moment unread_from;
    Rows finishes; /* they wait until every row with their start is in */
} Intake;

static void report(LiveDriver *driver, const Solution *solution)
{
    const LiveOptions *options = &driver->options;
    if (options->mode != MODE_ALL) {
        for (int slot = 0; slot < driver->pattern->slot_count; slot++)
            if (solution->slots[slot] &&
                (driver->shared & SLOT_BIT(driver->pattern->process_of[slot])))
                driver->last_shared_use =
                    max64(driver->last_shared_use, solution->slots[slot]->span.end_hi);
        if (options->add(options->context, solution) == NO_SOLUTION_ID)
            detector_decline(driver->detector);
        return;
    }

    LedgerEntry now = reported_describe(&driver->reported, solution);
    LedgerEntry *before = reported_find(&driver->reported, solution);
    /* Ends that the search has passed with nothing left pending are never searched again. */
    if (now.end > driver->last_end && driver->last_end < driver->detector->first_unsettled &&
        !driver->detector->stats.left_undecided)
        reported_forget_new(&driver->reported);
    driver->last_end = now.end;
    if (!before) {
        now.solution_id = options->add(options->context, solution);
        reported_add(&driver->reported, &now, solution);
        return;
    }
    before->was_found = true;
    if (now.known != before->known || (driver->updates_ongoing && now.bounds != before->bounds)) {
        options->update(options->context, before->solution_id, solution);
        *before = (LedgerEntry){before->solution_id, now.end,         now.bounds,
                                now.known,           before->serials, true};
    }
}

static Moment earlier_by(Moment time, Duration duration)
{
    return duration == UNBOUNDED ? MOMENT_PAST : moment_floor(moment_widen(time) - duration);
}

/* Skew does not bind a shared stream, whose rows must be late for all keys or for none. */
static Horizon horizon_of(const LiveDriver *driver, int process)
{
    Moment reached = earlier_by(driver->streams[process].newest, driver->options.lateness);
    for (int other = 0;
         other < driver->pattern->processes.count && driver->options.skew != UNBOUNDED; other++)
        if (!(driver->shared & (SLOT_BIT(process) | SLOT_BIT(other))))
            reached =
                max64(reached, earlier_by(driver->streams[other].newest, driver->options.skew));
    if (driver->advanced == MOMENT_PAST)
        return (Horizon){reached, reached};
    return (Horizon){max64(reached, moment_next(driver->advanced)),
                     max64(reached, driver->advanced)};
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

static void settle(LiveDriver *driver, int process)
{
    const Intake *intake = &driver->intakes[process];
    Horizon horizon = horizon_of(driver, process);
    if (intake->has_more) {
        horizon.first_start =
            max64(intake->admits, min64(horizon.first_start, intake->unread_from));
        horizon.acts_until = min64(horizon.acts_until, moment_previous(intake->unread_from));
    }
    reorder_settle(&driver->streams[process], horizon);
}

static void drop_open_intervals(Lane *lane, bool drops_all)
{
    int kept = 0;
    FOR_EACH (interval, lane->intervals) {
        interval->flags &= ~INTERVAL_RESERVED;
        if (!(interval->flags & INTERVAL_OPEN) && !drops_all)
            lane->intervals.items[kept++] = *interval;
    }
    lane->intervals.count = lane->sorted_count = kept;
}

static void pull(Producer *producer, int process)
{
    LiveDriver *driver = (LiveDriver *)producer;
    take_block(driver, driver->rows, process);
    settle(driver, process);
    /* Only for the order of pulling. The true one is known when the stream is foreseen. */
    producer->lanes[process].horizon = driver->intakes[process].unread_from;
    if (!driver->intakes[process].has_more)
        producer->pullable &= ~SLOT_BIT(process);
}

/* Open intervals are made anew for each search, from what the streams know by then. */
static void foresee(Producer *producer)
{
    LiveDriver *driver = (LiveDriver *)producer;
    for (int process = 0; process < driver->pattern->processes.count; process++) {
        settle(driver, process);
        producer->lanes[process].horizon =
            reorder_foresee(&driver->streams[process], &driver->scratch);
    }
    driver->last_end = MOMENT_PAST;
    driver->detector->stats.left_undecided = false;
    reported_begin_search(&driver->reported);
}

static void retract(Producer *producer, Moment searched_through)
{
    LiveDriver *driver = (LiveDriver *)producer;
    for (int lost =
             reported_end_search(&driver->reported, searched_through, driver->detector->next_end);
         lost > 0; lost--)
        driver->options.miss(driver->options.context, MISHAP_LOST_SOLUTION, -1, NULL, MOMENT_PAST);
    for (int process = 0; process < driver->pattern->processes.count; process++)
        drop_open_intervals(&producer->lanes[process], driver->detector->is_finished);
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
        (Producer){lanes_new(pattern->processes.count, ids), 0, pull, foresee, retract};
    driver->detector = detector_new(plan, &detecting, driver->producer.lanes);
    driver->streams = NEW_ARRAY(ReorderBuffer, pattern->processes.count);
    driver->intakes = NEW_ARRAY(Intake, pattern->processes.count);
    driver->reported.slot_count = pattern->slot_count;
    for (int process = 0; process < pattern->processes.count; process++) {
        driver->shared |= pattern->processes.items[process].keyed ? 0 : SLOT_BIT(process);
        driver->oldest[process] = MOMENT_FUTURE;
    }
    if (slot_set_size(driver->shared) == pattern->processes.count)
        driver->shared = 0;
    live_reset(driver);
    return driver;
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
    driver->last_shared_use = MOMENT_PAST;
}

void live_feed(LiveDriver *driver, const Delivery *delivery)
{
    driver->rows = delivery->rows;
    driver->producer.pullable = delivery->processes;
    driver->advanced = delivery->advanced;
    driver->updates_ongoing = delivery->updates_ongoing;
    for (int process = 0; process < driver->pattern->processes.count; process++)
        driver->intakes[process].admits =
            reorder_admits(&driver->streams[process], horizon_of(driver, process));
    driver->advanced = max64(delivery->advanced, delivery->advances_to);
    FOR_SLOTS (process, delivery->processes) {
        driver->streams[process].newest =
            max64(driver->streams[process].newest, delivery->newest[process]);
        driver->intakes[process].has_more = true;
        driver->intakes[process].unread_from = MOMENT_PAST;
        delivery->rows->rewind(delivery->rows, (int)process);
    }

    Driver loop = driver_start(&driver->producer, driver->detector);
    for (const Solution *solution; (solution = driver_next(&loop));)
        report(driver, solution);
}

void live_limit_template(LiveDriver *driver)
{
    Moment from = MOMENT_PAST;
    Moment newest = MOMENT_PAST;
    FOR_SLOTS (process, driver->shared) {
        const Intervals *kept = &driver->detector->lanes[process].intervals;
        newest = max64(newest, driver->streams[process].newest);
        if (kept->count > 2 * TEMPLATE_INTERVALS)
            from = max64(from, kept->items[kept->count - TEMPLATE_INTERVALS].span.start_lo);
    }
    from = min64(from, earlier_by(newest, driver->options.skew));
    FOR_SLOTS (process, first_slots(driver->pattern->processes.count) & ~driver->shared)
        driver->streams[process].newest = max64(driver->streams[process].newest, from);
}

Moment live_horizon(const LiveDriver *driver)
{
    Moment horizon = MOMENT_FUTURE;
    for (int process = 0; process < driver->pattern->processes.count; process++)
        if (!(driver->shared & SLOT_BIT(process)))
            horizon = min64(horizon, horizon_of(driver, process).acts_until);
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
    return !driver->detector->is_finished && driver->reported.entries.count == 0 &&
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
