#include "core/live/live_shared.h"

/* However small the skew, a new key can begin this many shared intervals ago. */
#define TEMPLATE_INTERVALS 500

void live_limit_template(LiveDriver *driver, const Delivery *delivery)
{
    /* A flow keeps samples too. */
    Moment from = driver->flow ? MOMENT_FUTURE : MOMENT_PAST;
    Moment newest = MOMENT_PAST;
    FOR_SLOTS (process, driver->shared) {
        const Intervals *kept = &driver->detector->lanes[process].intervals;
        newest = max64(newest, driver->streams[process].newest);
        if (driver->flow && (delivery->processes & SLOT_BIT(process)))
            newest = max64(newest, delivery->newest[process]);
        if (kept->count > 2 * TEMPLATE_INTERVALS)
            from = max64(from, kept->items[kept->count - TEMPLATE_INTERVALS].span.start_lo);
    }
    from = min64(from, moment_earlier_by(newest, driver->options.skew));
    FOR_SLOTS (process, driver->sources & ~driver->shared)
        driver->streams[process].newest = max64(driver->streams[process].newest, from);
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

Moment live_first_shared_end(const LiveDriver *driver)
{
    Moment first = MOMENT_FUTURE;
    FOR_SLOTS (process, driver->shared)
        FOR_EACH (interval, driver->detector->lanes[process].intervals)
            first = min64(first, interval->span.end_hi);
    return first;
}

void live_catch_up(LiveDriver *driver, const LiveDriver *template)
{
    FOR_SLOTS (process, live_shared_readings(driver))
        reorder_catch_up(&driver->streams[process], &template->streams[process]);
}

int64_t live_shared_turns(const LiveDriver *driver)
{
    int64_t turns = 0;
    FOR_SLOTS (process, live_shared_readings(driver))
        turns += driver->streams[process].shaper.turns;
    return turns;
}
