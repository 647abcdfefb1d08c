#include "core/drive/batch_producer.h"

static void pull_shaper(BatchProducer *batch, int process)
{
    Producer *producer = &batch->producer;
    Shaper *shaper = &batch->shapers[process];
    Lane *lane = &producer->lanes[process];
    const RowFormat *format = &batch->reader->format;
    RowBlock block = batch->reader->read(batch->reader, process);

    host_check_interrupts();
    shaper_push_block(shaper, format, &block);
    if (block.is_last) {
        lane->horizon = shaper_finish(shaper);
        lane->supply = shaper->expects_more ? SUPPLY_PAUSED : SUPPLY_ENDED;
        producer->pullable &= ~SLOT_BIT(process);
    } else
        lane->horizon =
            shaper_frontier(shaper, block.words[(ptrdiff_t)(block.count - 1) * format->width]);
}

/* Rows in the future don't show that nothing else will happen before them. */
static void keep_absences_open(const BatchProducer *batch)
{
    const Pattern *pattern = batch->pattern;
    const Duration lead = flow_plan_lead(batch->flow ? batch->flow->scope.plan : NULL);
    FOR_SLOTS (place, pattern->may_lack) {
        const int process = pattern->process_of[place];
        const Duration error = pattern->processes.items[process].shaping.clock_error;
        Lane *lane = &batch->producer.lanes[process];
        lane->horizon =
            min64(lane->horizon, moment_add(moment_next(batch->end.now), -lead - error));
    }
}

static void pull(Producer *producer, int process)
{
    BatchProducer *batch = (BatchProducer *)producer;
    if (batch->flowing & SLOT_BIT(process)) {
        flow_step(batch->flow);
        FOR_SLOTS (filled, batch->flowing)
            if (producer->lanes[filled].supply != SUPPLY_FLOWING)
                producer->pullable &= ~SLOT_BIT(filled);
    } else
        pull_shaper(batch, process);
    if (batch->end.now < batch->end.as_of)
        keep_absences_open(batch);
}

BatchProducer *batch_producer_new(const Pattern *pattern, RowReader *reader, const IdOrder *ids)
{
    const int count = pattern->processes.count;
    BatchProducer *batch = NEW(BatchProducer);
    *batch = (BatchProducer){
        {lanes_new(count, ids), 0, pull}, pattern, reader, LOG_IS_OVER, NEW_ARRAY(Shaper, count)};
    return batch;
}

void batch_producer_add_flow(BatchProducer *batch, const FlowPlan *plan, Evaluator *evaluator,
                             bool wants_measures)
{
    batch->flow = flow_new(plan, evaluator, batch->reader, batch->producer.lanes);
    batch->flow->scope.wants_measures = wants_measures;
    for (int process = 0; process < batch->pattern->processes.count; process++)
        batch->producer.lanes[process].evaluator = evaluator;
}

bool batch_producer_saw_conflict(const BatchProducer *batch, int process)
{
    return batch->shapers[process].ties.saw_conflict ||
           (batch->flow && flow_saw_conflict(batch->flow, process));
}

Producer *batch_producer_start(BatchProducer *batch, SlotSet processes)
{
    FOR_SLOTS (process, processes)
        lane_clear(&batch->producer.lanes[process]);
    if (batch->flow)
        flow_set_end(batch->flow, batch->end.as_of, batch->end.now != MOMENT_FUTURE);
    batch->flowing = batch->flow ? flow_start(batch->flow, processes, 0) : 0;
    FOR_SLOTS (process, processes & ~batch->flowing) {
        Shaper *shaper = &batch->shapers[process];
        Lane *lane = &batch->producer.lanes[process];
        shaper_start(shaper, &batch->pattern->processes.items[process].shaping, lane->ids,
                     &lane->intervals);
        if (batch->end.as_of != MOMENT_FUTURE) {
            shaper->expects_more = true;
            shaper->present = moment_next(batch->end.as_of);
        }
        batch->reader->rewind(batch->reader, (int)process);
    }
    batch->producer.pullable = processes;
    return &batch->producer;
}
