#include "core/drive/batch_driver.h"

/* Small enough for the intervals and their queues to stay in the processor's cache. */
#define DEFAULT_STRETCH 2048

Feeder *feeder_new(const Pattern *pattern, RowReader *reader, const IdOrder *ids)
{
    Feeder *feeder = NEW(Feeder);
    feeder->pattern = pattern;
    feeder->reader = reader;
    feeder->ids = ids;
    feeder->stretch = DEFAULT_STRETCH;
    feeder->shapers = NEW_ARRAY(Shaper, pattern->processes.count);
    return feeder;
}

void feeder_start_lane(Feeder *feeder, int process, Lane *lane)
{
    Shaper *shaper = &feeder->shapers[process];
    shaper_start(shaper, &feeder->pattern->processes.items[process].shaping, feeder->ids[process],
                 &lane->intervals);
    if (feeder->is_cut[process]) {
        shaper->expects_more = true;
        shaper->present = feeder->present[process];
    }
    feeder->reader->rewind(feeder->reader, process);
    lane->supply = SUPPLY_FLOWING;
    lane->horizon = MOMENT_PAST;
}

void feeder_pull(Feeder *feeder, int process, Lane *lane)
{
    Shaper *shaper = &feeder->shapers[process];
    const RowFormat *format = &feeder->reader->format;
    RowBlock block = feeder->reader->read(feeder->reader, process);

    host_check_interrupts();
    shaper_push_block(shaper, format, &block);
    if (block.is_last) {
        lane->horizon = shaper_finish(shaper);
        lane->supply = shaper->expects_more ? SUPPLY_PAUSED : SUPPLY_ENDED;
    } else
        lane->horizon =
            shaper_frontier(shaper, block.words[(ptrdiff_t)(block.count - 1) * format->width]);
}

/* The flowing lane that holds the search back most, or -1. It is complete for ends before `limit`.
 */
static int laggard(const Detector *detector, Moment *limit)
{
    int found = -1;
    for (int process = 0; process < detector->plan->pattern->processes.count; process++) {
        const Lane *lane = &detector->lanes[process];
        Duration lookahead = detector->plan->lookahead[process];
        Moment complete =
            lookahead == UNBOUNDED ? MOMENT_PAST : moment_add(lane->horizon, -lookahead);
        if (lane->supply == SUPPLY_FLOWING && (found < 0 || complete < *limit)) {
            found = process;
            *limit = complete;
        }
    }
    return found;
}

void feeder_detect(Feeder *feeder, Detector *detector)
{
    detector_reset(detector);
    for (int process = 0; process < feeder->pattern->processes.count; process++)
        feeder_start_lane(feeder, process, &detector->lanes[process]);

    /* Each step goes over all that is kept, so steps get longer as that grows. */
    int64_t added = 0;
    while (!detector->is_finished) {
        Moment limit = MOMENT_FUTURE;
        int process = laggard(detector, &limit);
        if (process < 0)
            detector_advance(detector, MOMENT_FUTURE);
        else if (limit > detector->next_end &&
                 (limit > detector->options.last_end ||
                  added >= max64(feeder->stretch, detector->kept_count))) {
            detector_advance(detector, limit - 1);
            added = 0;
        } else {
            Lane *lane = &detector->lanes[process];
            added -= lane->intervals.count;
            feeder_pull(feeder, process, lane);
            added += lane->intervals.count;
        }
    }
}
