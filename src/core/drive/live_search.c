/* What a live driver shows the detector, and what it reports of the solutions. */
#include "core/drive/live_driver.h"

static bool has_open_interval(const LiveDriver *driver, const Solution *solution)
{
    for (int slot = 0; slot < driver->pattern->slot_count; slot++)
        if (solution->slots[slot] && (solution->slots[slot]->flags & INTERVAL_OPEN))
            return true;
    return false;
}

static void note_shared_use(LiveDriver *driver, const Solution *solution)
{
    for (int slot = 0; slot < driver->pattern->slot_count; slot++)
        if (solution->slots[slot] && (driver->shared & SLOT_BIT(driver->pattern->process_of[slot])))
            driver->last_shared_use =
                max64(driver->last_shared_use, solution->slots[slot]->span.end_hi);
}

void live_report(LiveDriver *driver, const Solution *solution)
{
    const LiveOptions *options = &driver->options;
    if (options->mode != MODE_ALL)
        note_shared_use(driver, solution);
    if (options->mode != MODE_ALL && !live_is_revisable(driver)) {
        driver->has_news = true;
        if (options->add(options->context, solution) == NO_SOLUTION_ID)
            detector_decline(driver->detector);
        return;
    }

    LedgerEntry now = reported_describe(&driver->reported, solution);
    LedgerEntry *before = reported_find(&driver->reported, solution);
    /* Ends that the search has passed with nothing left pending are never searched again. */
    if (now.end > driver->last_end && driver->last_end < driver->detector->first_unsettled &&
        !driver->detector->stats.left_undecided && !driver->is_previewing)
        reported_forget_new(&driver->reported);
    driver->last_end = now.end;
    if (driver->knows_more && !driver->is_previewing && has_open_interval(driver, solution))
        return;
    driver->has_news |= !before || now.known != before->known;
    if (!before) {
        now.solution_id = options->add(options->context, solution);
        reported_add(&driver->reported, &now, solution);
        if (now.solution_id == NO_SOLUTION_ID)
            detector_decline(driver->detector);
        return;
    }
    before->was_found = true;
    if (before->solution_id == NO_SOLUTION_ID)
        detector_decline(driver->detector);
    if (now.known != before->known ||
        (driver->updates_ongoing &&
         (now.bounds != before->bounds || reported_is_provisional(&driver->reported, solution)))) {
        if (before->solution_id > UNLISTED_SOLUTION)
            options->update(options->context, before->solution_id, solution);
        *before = (LedgerEntry){before->solution_id, now.end,         now.bounds,
                                now.known,           before->serials, true};
    }
}

static void copy_lane(Lane *to, const Lane *from)
{
    Lane room = *to;
    RESERVE(room.intervals, from->intervals.count);
    RESERVE(room.payloads, from->payloads.count);
    room.intervals.count = room.payloads.count = 0;
    FOR_EACH (interval, from->intervals)
        room.intervals.items[room.intervals.count++] = *interval;
    FOR_EACH (value, from->payloads)
        room.payloads.items[room.payloads.count++] = *value;
    *to = *from;
    to->intervals = room.intervals;
    to->payloads = room.payloads;
}

static void back_up(LiveDriver *driver)
{
    const Detector *detector = driver->detector;
    SearchBackup *backup = &driver->backup;
    if (!backup->lanes)
        backup->lanes = NEW_ARRAY(Lane, driver->pattern->processes.count);
    FOR_SLOTS (process, detector->plan->processes)
        copy_lane(&backup->lanes[process], &detector->lanes[process]);
    backup->next_end = detector->next_end;
    backup->is_finished = detector->is_finished;
}

static void undo_search(LiveDriver *driver)
{
    Detector *detector = driver->detector;
    FOR_SLOTS (process, detector->plan->processes)
        copy_lane(&detector->lanes[process], &driver->backup.lanes[process]);
    detector->next_end = driver->backup.next_end;
    detector->is_finished = driver->backup.is_finished;
}

static bool keeps_choices_open(const LiveDriver *driver)
{
    return driver->options.mode == MODE_EACH && live_is_revisable(driver);
}

static void show_streams(LiveDriver *driver)
{
    FOR_SLOTS (process, driver->shaped)
        driver->producer.lanes[process].horizon =
            reorder_foresee(&driver->streams[process], &driver->scratch, driver->is_previewing);
    driver->last_end = MOMENT_PAST;
    driver->detector->stats.left_undecided = false;
    reported_begin_search(&driver->reported);
}

/* Open intervals are made anew for each search, from what the streams know by then. */
void live_foresee(Producer *producer)
{
    LiveDriver *driver = (LiveDriver *)producer;
    live_settle(driver);
    show_streams(driver);
    driver->knows_more = driver->flow || driver->is_partial;
    FOR_SLOTS (process, driver->options.is_maintained ? driver->shaped : 0)
        driver->knows_more |= reorder_withholds(&driver->streams[process]);
    if (keeps_choices_open(driver))
        back_up(driver);
}

/*
 * Mode `each` can choose a solution that ends after one which is pending. It would not be found
 * again, so the search is repeated up to that end, and the rest is left to the preview.
 */
static void take_back_early_choices(LiveDriver *driver, Moment through)
{
    Detector *detector = driver->detector;
    Lane *lane = detector_lane(detector, 0);
    const Moment first_pending = detector->next_end;
    undo_search(driver);
    lane->unsettled_from = first_pending;
    detector_begin(detector, through);
    while (detector_next(detector))
        ;
    lane->unsettled_from = MOMENT_FUTURE;
    driver->knows_more = true;
}

static void end_search(LiveDriver *driver, Moment through)
{
    ReportedSolutions *reported = &driver->reported;
    if (driver->detector->is_finished && live_is_revisable(driver))
        reported->entries.count = reported->serials.count = 0;
    int lost = reported_end_search(reported, through, driver->detector->next_end);
    driver->has_news |= lost > 0;
    for (; lost > 0; lost--)
        driver->options.miss(driver->options.context, MISHAP_LOST_SOLUTION, -1, NULL, MOMENT_PAST);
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

void live_retract(Producer *producer, Moment searched_through)
{
    LiveDriver *driver = (LiveDriver *)producer;
    const Detector *detector = driver->detector;
    if (keeps_choices_open(driver) && !detector->is_finished && driver->last_end != MOMENT_PAST &&
        driver->last_end >= detector->next_end)
        take_back_early_choices(driver, searched_through);
    const bool is_complete =
        !live_is_revisable(driver) || (!driver->knows_more && searched_through == MOMENT_FUTURE);
    end_search(driver, is_complete ? searched_through : MOMENT_PAST);
    for (int process = 0; process < driver->pattern->processes.count; process++)
        drop_open_intervals(&producer->lanes[process], detector->is_finished);
}

/* The rows that wait behind an ongoing one have been acted on too. */
static void finish_flow(LiveDriver *driver)
{
    live_save_flow(driver);
    FOR_SLOTS (process, driver->flow->sources) {
        const ReorderBuffer *stream = &driver->streams[process];
        FOR_EACH (row, stream->waiting)
            if (row->span.start_lo < stream->reached)
                flow_push(driver->flow, (int)process, row, stream->reached);
        driver->frontiers[process] = stream->reached;
    }
    flow_run(driver->flow, driver->frontiers, MOMENT_FUTURE, true);
}

void live_preview(LiveDriver *driver)
{
    Detector *detector = driver->detector;
    back_up(driver);
    driver->is_previewing = true;
    if (driver->flow)
        finish_flow(driver);
    show_streams(driver);
    detector_begin(detector, MOMENT_FUTURE);
    for (const Solution *solution; (solution = detector_next(detector));)
        live_report(driver, solution);
    driver->is_previewing = false;
    undo_search(driver);
    end_search(driver, MOMENT_FUTURE);
}
