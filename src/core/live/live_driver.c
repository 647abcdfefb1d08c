#include "core/live/live_driver.h"

static void add_flow(LiveDriver *driver)
{
    const LiveOptions *options = &driver->options;
    const SlotSet members = driver->detector->plan->processes;
    Lane *lanes = driver->producer.lanes;
    driver->flow = flow_new(options->flow, options->evaluator, NULL, lanes);
    flow_set_end(driver->flow, MOMENT_PAST, false);
    driver->flow->scope.wants_measures = true;
    driver->flow->scope.shows_only_certain = options->shows_only_certain;
    driver->flow->scope.pages = options->pages;
    driver->flow->scope.attributes = options->attributes;
    driver->flow->scope.groups = options->groups;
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
    driver->producer.lanes = lanes_new(pattern->processes.count, ids);
    driver->detector = detector_new(plan, &detecting, driver->producer.lanes);
    driver->streams = NEW_ARRAY(ReorderBuffer, pattern->processes.count);
    driver->intakes = NEW_ARRAY(StreamIntake, pattern->processes.count);
    driver->reported.slot_count = pattern->slot_count;
    driver->sources = driver->shaped = first_slots(pattern->processes.count);
    if (options->flow)
        add_flow(driver);
    driver->shared = options->keyless_sources;
    for (int process = 0; process < pattern->processes.count; process++)
        if (!pattern->processes.items[process].keyed)
            driver->shared |= SLOT_BIT(process);
    driver->shared = driver->sources & ~driver->shared ? driver->shared & driver->sources : 0;
    live_reset(driver);
    return driver;
}

void live_renew(LiveDriver *driver, const IdOrder *ids)
{
    for (int process = 0; process < driver->pattern->processes.count; process++)
        driver->producer.lanes[process].ids = ids[process];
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
    driver->progress = (CheckpointProgress){.last_checkpoint = MOMENT_PAST,
                                            .unsaved_from = MOMENT_FUTURE,
                                            .pruned_to = MOMENT_PAST,
                                            .final_before = MOMENT_PAST};
    driver->settled_flow.count = 0;
    driver->has_news = false;
    if (!driver->flow)
        return;
    driver->flow->calendar_rounds = 0;
    flow_start(driver->flow, driver->detector->plan->processes, 0);
}
