#include "core/shape/batch_producer.h"

static void pull(Producer *producer, int process)
{
    BatchProducer *batch = (BatchProducer *)producer;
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

BatchProducer *batch_producer_new(const Pattern *pattern, RowReader *reader, const IdOrder *ids,
                                  Moment as_of)
{
    const int count = pattern->processes.count;
    BatchProducer *batch = NEW(BatchProducer);
    *batch = (BatchProducer){
        {lanes_new(count, ids), 0, pull}, pattern, reader, as_of, NEW_ARRAY(Shaper, count)};
    return batch;
}

Producer *batch_producer_start(BatchProducer *batch, SlotSet processes)
{
    FOR_SLOTS (process, processes) {
        Shaper *shaper = &batch->shapers[process];
        Lane *lane = &batch->producer.lanes[process];
        lane_clear(lane);
        shaper_start(shaper, &batch->pattern->processes.items[process].shaping, lane->ids,
                     &lane->intervals);
        if (batch->as_of != MOMENT_FUTURE) {
            shaper->expects_more = true;
            shaper->present = moment_next(batch->as_of);
        }
        batch->reader->rewind(batch->reader, (int)process);
    }
    batch->producer.pullable = processes;
    return &batch->producer;
}
