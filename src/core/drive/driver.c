#include "core/drive/driver.h"

/* The lane with more to pull that holds the search back most, or -1. It is complete for ends before
 * `limit`. */
static int laggard(const Driver *driver, Moment *limit)
{
    int found = -1;
    FOR_SLOTS (process, driver->producer->pullable) {
        Duration lookahead = driver->detector->plan->lookahead[process];
        Moment complete = lookahead == UNBOUNDED
                              ? MOMENT_PAST
                              : moment_add(driver->producer->lanes[process].horizon, -lookahead);
        if (found < 0 || complete < *limit) {
            found = (int)process;
            *limit = complete;
        }
    }
    return found;
}

static int64_t count_intervals(const Detector *detector)
{
    int64_t count = 0;
    FOR_SLOTS (process, detector->plan->processes)
        count += detector->lanes[process].intervals.count;
    return count;
}

/* Returns how far the next search goes. Each goes over all that is kept, so they come less often as
 * that grows. */
static Moment pull_a_stretch(const Driver *driver)
{
    const Detector *detector = driver->detector;
    int64_t enough = count_intervals(detector) + max64(driver->stretch, detector->kept_count);
    Moment limit = MOMENT_FUTURE;
    for (int process; (process = laggard(driver, &limit)) >= 0;) {
        bool is_due = limit > detector->options.last_end || count_intervals(detector) >= enough;
        /* A monitor can search all that has ended, since it comes back to what is not settled. */
        if (is_due && (detector->options.revisits || limit > detector->next_end))
            return detector->options.revisits ? MOMENT_FUTURE - 1 : limit - 1;
        driver->producer->pull(driver->producer, process);
    }
    return MOMENT_FUTURE;
}

const Solution *driver_next(Driver *driver)
{
    Producer *producer = driver->producer;
    Detector *detector = driver->detector;
    for (;;) {
        const Solution *solution = driver->is_searching ? detector_next(detector) : NULL;
        if (solution)
            return solution;
        if (producer->retract && driver->through != MOMENT_PAST)
            producer->retract(producer, driver->through);
        driver->is_searching = false;
        /* A monitor takes its rows even when no solution can come, to know what is late. */
        if (driver->through == MOMENT_FUTURE ||
            (detector->is_finished && !detector->options.revisits))
            return NULL;
        driver->through = pull_a_stretch(driver);
        if (producer->foresee)
            producer->foresee(producer);
        driver->is_searching = !detector->is_finished;
        if (driver->is_searching)
            detector_begin(detector, driver->through);
    }
}
