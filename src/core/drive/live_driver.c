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

static void report(Tracker *tracker, const Solution *solution)
{
    const TrackerOptions *options = &tracker->options;
    if (options->mode != MODE_ALL) {
        for (int slot = 0; slot < tracker->pattern->slot_count; slot++)
            if (solution->slots[slot] &&
                (tracker->shared & SLOT_BIT(tracker->pattern->process_of[slot])))
                tracker->last_shared_use =
                    max64(tracker->last_shared_use, solution->slots[slot]->span.end_hi);
        if (options->add(options->context, solution) == NO_SOLUTION_ID)
            detector_decline(tracker->detector);
        return;
    }

    LedgerEntry now = ledger_describe(&tracker->ledger, solution);
    LedgerEntry *before = ledger_find(&tracker->ledger, solution);
    /* Ends that the search has passed with nothing left pending are never searched again. */
    if (now.end > tracker->last_end && tracker->last_end < tracker->detector->first_unsettled &&
        !tracker->detector->stats.left_undecided)
        ledger_forget_new(&tracker->ledger);
    tracker->last_end = now.end;
    if (!before) {
        now.solution_id = options->add(options->context, solution);
        ledger_add(&tracker->ledger, &now, solution);
        return;
    }
    before->was_found = true;
    if (now.known != before->known || (tracker->updates_ongoing && now.bounds != before->bounds)) {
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
static Horizon horizon_of(const Tracker *tracker, int process)
{
    Moment reached = earlier_by(tracker->streams[process].newest, tracker->options.lateness);
    for (int other = 0;
         other < tracker->pattern->processes.count && tracker->options.skew != UNBOUNDED; other++)
        if (!(tracker->shared & (SLOT_BIT(process) | SLOT_BIT(other))))
            reached =
                max64(reached, earlier_by(tracker->streams[other].newest, tracker->options.skew));
    if (tracker->advanced == MOMENT_PAST)
        return (Horizon){reached, reached};
    return (Horizon){max64(reached, moment_next(tracker->advanced)),
                     max64(reached, tracker->advanced)};
}

static void admit(Tracker *tracker, int process, const Row *row)
{
    Moment admits = tracker->intakes[process].admits;
    if (row->span.start_lo >= admits) {
        stream_add(&tracker->streams[process], row);
        tracker->oldest[process] = min64(tracker->oldest[process], row->span.start_lo);
    } else
        tracker->options.miss(tracker->options.context, MISHAP_LATE, process, row, admits);
}

static void admit_finish(Tracker *tracker, int process, const Row *row)
{
    Moment admits = tracker->intakes[process].admits;
    bool is_ongoing = span_is_ongoing(&row->span);
    if (!is_ongoing && row->span.end_lo < admits)
        tracker->options.miss(tracker->options.context,
                              row->flags & ROW_MAY_FINISH ? MISHAP_LATE : MISHAP_LATE_FINISH,
                              process, row, admits);
    else if (stream_finish_row(&tracker->streams[process], row))
        return;
    else if (row->flags & ROW_MAY_FINISH)
        admit(tracker, process, row);
    else if (!is_ongoing)
        tracker->options.miss(tracker->options.context, MISHAP_UNKNOWN_FINISH, process, row,
                              admits);
}

static void take_block(Tracker *tracker, RowReader *reader, int process)
{
    Intake *intake = &tracker->intakes[process];
    RowBlock block = reader->read(reader, process);
    bool is_reading = tracker->pattern->processes.items[process].shaping.readings;
    host_check_interrupts();
    intake->has_more = !block.is_last;
    for (int i = 0; i < block.count; i++) {
        Row row = row_unpack(&reader->format, is_reading,
                             block.words + (ptrdiff_t)i * reader->format.width);
        intake->unread_from = row.span.start_lo;
        if (row.flags & (ROW_FINISHES | ROW_MAY_FINISH))
            PUSH(intake->finishes) = row;
        else
            admit(tracker, process, &row);
    }

    int kept = 0;
    FOR_EACH (row, intake->finishes) {
        if (intake->has_more && row->span.start_lo == intake->unread_from)
            intake->finishes.items[kept++] = *row;
        else
            admit_finish(tracker, process, row);
    }
    intake->finishes.count = kept;
}

static void settle(Tracker *tracker, int process)
{
    const Intake *intake = &tracker->intakes[process];
    Horizon horizon = horizon_of(tracker, process);
    if (intake->has_more) {
        horizon.first_start =
            max64(intake->admits, min64(horizon.first_start, intake->unread_from));
        horizon.acts_until = min64(horizon.acts_until, moment_previous(intake->unread_from));
    }
    stream_settle(&tracker->streams[process], horizon);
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
    Tracker *tracker = (Tracker *)producer;
    take_block(tracker, tracker->rows, process);
    settle(tracker, process);
    /* Only for the order of pulling. The true one is known when the stream is foreseen. */
    producer->lanes[process].horizon = tracker->intakes[process].unread_from;
    if (!tracker->intakes[process].has_more)
        producer->pullable &= ~SLOT_BIT(process);
}

/* Open intervals are made anew for each search, from what the streams know by then. */
static void foresee(Producer *producer)
{
    Tracker *tracker = (Tracker *)producer;
    for (int process = 0; process < tracker->pattern->processes.count; process++) {
        settle(tracker, process);
        producer->lanes[process].horizon =
            stream_foresee(&tracker->streams[process], &tracker->scratch);
    }
    tracker->last_end = MOMENT_PAST;
    tracker->detector->stats.left_undecided = false;
    ledger_begin_search(&tracker->ledger);
}

static void retract(Producer *producer, Moment searched_through)
{
    Tracker *tracker = (Tracker *)producer;
    for (int lost =
             ledger_end_search(&tracker->ledger, searched_through, tracker->detector->next_end);
         lost > 0; lost--)
        tracker->options.miss(tracker->options.context, MISHAP_LOST_SOLUTION, -1, NULL,
                              MOMENT_PAST);
    for (int process = 0; process < tracker->pattern->processes.count; process++)
        drop_open_intervals(&producer->lanes[process], tracker->detector->is_finished);
}

Tracker *tracker_new(const PatternPlan *plan, const TrackerOptions *options, const IdOrder *ids)
{
    const Pattern *pattern = plan->pattern;
    Tracker *tracker = NEW(Tracker);
    DetectorOptions detecting = {.mode = options->mode,
                                 .revisits = true,
                                 .first_end = MOMENT_PAST,
                                 .last_end = MOMENT_FUTURE,
                                 .memory = options->memory};
    tracker->pattern = pattern;
    tracker->options = *options;
    tracker->producer =
        (Producer){lanes_new(pattern->processes.count, ids), 0, pull, foresee, retract};
    tracker->detector = detector_new(plan, &detecting, tracker->producer.lanes);
    tracker->streams = NEW_ARRAY(Stream, pattern->processes.count);
    tracker->intakes = NEW_ARRAY(Intake, pattern->processes.count);
    tracker->ledger.slot_count = pattern->slot_count;
    for (int process = 0; process < pattern->processes.count; process++) {
        tracker->shared |= pattern->processes.items[process].keyed ? 0 : SLOT_BIT(process);
        tracker->oldest[process] = MOMENT_FUTURE;
    }
    if (slot_set_size(tracker->shared) == pattern->processes.count)
        tracker->shared = 0;
    tracker_reset(tracker);
    return tracker;
}

void tracker_reset(Tracker *tracker)
{
    detector_reset(tracker->detector);
    for (int process = 0; process < tracker->pattern->processes.count; process++) {
        Lane *lane = &tracker->detector->lanes[process];
        lane_clear(lane);
        stream_start(&tracker->streams[process],
                     &tracker->pattern->processes.items[process].shaping, lane->ids,
                     &lane->intervals);
    }
    tracker->ledger.entries.count = tracker->ledger.serials.count = 0;
    tracker->last_shared_use = MOMENT_PAST;
}

void tracker_feed(Tracker *tracker, const Delivery *delivery)
{
    tracker->rows = delivery->rows;
    tracker->producer.pullable = delivery->processes;
    tracker->advanced = delivery->advanced;
    tracker->updates_ongoing = delivery->updates_ongoing;
    for (int process = 0; process < tracker->pattern->processes.count; process++)
        tracker->intakes[process].admits =
            stream_admits(&tracker->streams[process], horizon_of(tracker, process));
    tracker->advanced = max64(delivery->advanced, delivery->advances_to);
    FOR_SLOTS (process, delivery->processes) {
        tracker->streams[process].newest =
            max64(tracker->streams[process].newest, delivery->newest[process]);
        tracker->intakes[process].has_more = true;
        tracker->intakes[process].unread_from = MOMENT_PAST;
        delivery->rows->rewind(delivery->rows, (int)process);
    }

    Driver driver = driver_start(&tracker->producer, tracker->detector);
    for (const Solution *solution; (solution = driver_next(&driver));)
        report(tracker, solution);
}

void tracker_limit_template(Tracker *tracker)
{
    Moment from = MOMENT_PAST;
    Moment newest = MOMENT_PAST;
    FOR_SLOTS (process, tracker->shared) {
        const Intervals *kept = &tracker->detector->lanes[process].intervals;
        newest = max64(newest, tracker->streams[process].newest);
        if (kept->count > 2 * TEMPLATE_INTERVALS)
            from = max64(from, kept->items[kept->count - TEMPLATE_INTERVALS].span.start_lo);
    }
    from = min64(from, earlier_by(newest, tracker->options.skew));
    FOR_SLOTS (process, first_slots(tracker->pattern->processes.count) & ~tracker->shared)
        tracker->streams[process].newest = max64(tracker->streams[process].newest, from);
}

Moment tracker_horizon(const Tracker *tracker)
{
    Moment horizon = MOMENT_FUTURE;
    for (int process = 0; process < tracker->pattern->processes.count; process++)
        if (!(tracker->shared & SLOT_BIT(process)))
            horizon = min64(horizon, horizon_of(tracker, process).acts_until);
    return horizon;
}

bool tracker_is_idle(const Tracker *tracker, Moment first_shared_end)
{
    for (int process = 0; process < tracker->pattern->processes.count; process++) {
        const Stream *stream = &tracker->streams[process];
        if (!(tracker->shared & SLOT_BIT(process)) &&
            (stream->newest > tracker->advanced || !stream_is_idle(stream) ||
             tracker->detector->lanes[process].intervals.count > 0))
            return false;
    }
    return !tracker->detector->is_finished && tracker->ledger.entries.count == 0 &&
           tracker->last_shared_use < first_shared_end;
}

Moment tracker_first_end(const Tracker *tracker)
{
    Moment first = MOMENT_FUTURE;
    FOR_SLOTS (process, tracker->shared)
        FOR_EACH (interval, tracker->detector->lanes[process].intervals)
            first = min64(first, interval->span.end_hi);
    return first;
}
