#include "core/live/live_search.h"

#include "core/live/live_streams.h"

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

/* Ends the solution's intervals where its key was retired. Returns false if one begins later. */
static bool cut_at_retirement(const LiveDriver *driver, Solution *solution, TimeInterval *copies)
{
    const Moment retired_at = driver->options.present->retired_at;
    for (int slot = 0; slot < driver->pattern->slot_count; slot++) {
        if (!solution->slots[slot] || solution->slots[slot]->span.end_hi <= retired_at)
            continue;
        TimeInterval *copy = &copies[slot];
        *copy = *solution->slots[slot];
        if (copy->span.start_lo > retired_at)
            return false;
        copy->span.end_lo = copy->span.end_hi = max64(retired_at, moment_next(copy->span.start_hi));
        copy->flags &= ~(INTERVAL_OPEN | INTERVAL_PROVISIONAL | INTERVAL_MAY_BE_INSTANT |
                         INTERVAL_ENDS_IN_INSTANT);
        solution->slots[slot] = copy;
    }
    return true;
}

static bool needs_update(const LiveDriver *driver, const Solution *solution,
                         const LedgerEntry *before, const LedgerEntry *now)
{
    return now->known != before->known ||
           (driver->updates_ongoing && now->bounds != before->bounds) ||
           ((driver->updates_ongoing || driver->updates_measures) &&
            reported_is_provisional(&driver->reported, solution));
}

static void report_to_ledger(LiveDriver *driver, const Solution *solution, LedgerEntry now)
{
    const LiveOptions *options = &driver->options;
    LedgerEntry *before = reported_find(&driver->reported, solution);
    driver->has_news |= !before || now.known != before->known;
    if (!before) {
        now.solution_id = options->add(options->context, solution);
        reported_add(&driver->reported, &now, solution);
        return;
    }
    before->was_found = true;
    /* Retirement can hide that the true end has become known. */
    before->end = now.end;
    driver->reported.was_contradicted |= now.known != before->known;
    if (before->solution_id == DECLINED_SOLUTION)
        detector_decline(driver->detector);
    if (!needs_update(driver, solution, before, &now))
        return;
    if (before->solution_id > UNLISTED_SOLUTION)
        options->update(options->context, before->solution_id, solution);
    *before =
        (LedgerEntry){before->solution_id, now.end, now.bounds, now.known, before->serials, true};
}

/* The entry keeps the true end, since the search finds the solution again until it has passed that.
 */
static void report_retired(LiveDriver *driver, const Solution *solution, Moment end)
{
    TimeInterval copies[MAX_SLOTS];
    Solution cut = *solution;
    if (!cut_at_retirement(driver, &cut, copies))
        return;
    LedgerEntry entry = reported_describe(&driver->reported, &cut);
    entry.end = end;
    report_to_ledger(driver, &cut, entry);
}

void live_report(LiveDriver *driver, const Solution *solution)
{
    const LiveOptions *options = &driver->options;
    if (options->mode != MODE_ALL)
        note_shared_use(driver, solution);
    const LedgerEntry now = reported_describe(&driver->reported, solution);
    /* Ends that the search has passed with nothing left pending are never searched again. */
    if (now.end > driver->last_end && driver->last_end < driver->detector->first_unsettled &&
        !driver->detector->stats.left_undecided && !driver->is_previewing)
        reported_forget_new(&driver->reported);
    driver->last_end = now.end;
    if (!driver->is_previewing && has_open_interval(driver, solution))
        return;
    if (present_is_retired(options->present))
        report_retired(driver, solution, now.end);
    else
        report_to_ledger(driver, solution, now);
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

void live_back_up_search(LiveDriver *driver)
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

void live_undo_search(LiveDriver *driver)
{
    Detector *detector = driver->detector;
    FOR_SLOTS (process, detector->plan->processes)
        copy_lane(&detector->lanes[process], &driver->backup.lanes[process]);
    detector->next_end = driver->backup.next_end;
    detector->is_finished = driver->backup.is_finished;
}

void live_show_streams(LiveDriver *driver)
{
    FOR_SLOTS (process, driver->shaped)
        driver->producer.lanes[process].horizon =
            reorder_foresee(&driver->streams[process], &driver->scratch, driver->is_previewing);
    driver->last_end = MOMENT_PAST;
    driver->detector->stats.left_undecided = false;
    reported_begin_search(&driver->reported);
}

void live_foresee(Producer *producer)
{
    LiveDriver *driver = (LiveDriver *)producer;
    live_settle(driver);
    live_show_streams(driver);
    if (driver->options.mode == MODE_EACH)
        live_back_up_search(driver);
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
    live_undo_search(driver);
    lane->unsettled_from = first_pending;
    detector_begin(detector, through);
    while (detector_next(detector))
        ;
    lane->unsettled_from = MOMENT_FUTURE;
}

void live_end_search(LiveDriver *driver, Moment through)
{
    ReportedSolutions *reported = &driver->reported;
    if (driver->detector->is_finished)
        reported->entries.count = reported->serials.count = 0;
    int lost = reported_end_search(reported, through, driver->detector->next_end);
    driver->has_news |= lost > 0;
    for (; lost > 0; lost--)
        driver->options.miss(driver->options.context, PROBLEM_LOST_SOLUTION, -1, NULL, MOMENT_PAST);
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
    if (driver->options.mode == MODE_EACH && !detector->is_finished &&
        driver->last_end != MOMENT_PAST && driver->last_end >= detector->next_end)
        take_back_early_choices(driver, searched_through);
    live_end_search(driver, MOMENT_PAST);
    for (int process = 0; process < driver->pattern->processes.count; process++)
        drop_open_intervals(&producer->lanes[process], detector->is_finished);
}
