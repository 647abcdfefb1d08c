#include "core/live/live_feed.h"

#include "core/live/live_preview.h"
#include "core/live/live_search.h"
#include "core/live/live_state.h"
#include "core/live/live_streams.h"

/* A key that is not stored goes through the same periods again at the next advance. */
#define MAX_REPEATED_ROUNDS 2

static void admit(LiveDriver *driver, int process, const Row *row)
{
    Moment admits = driver->intakes[process].admits;
    if (row->span.start_lo >= admits)
        reorder_add(&driver->streams[process], row);
    else
        driver->options.miss(driver->options.context, PROBLEM_LATE, process, row, admits);
}

static void admit_finish(LiveDriver *driver, int process, const Row *row)
{
    Moment admits = driver->intakes[process].admits;
    bool is_ongoing = span_is_ongoing(&row->span);
    if (!is_ongoing && row->span.end_lo < admits)
        driver->options.miss(driver->options.context,
                             row->flags & ROW_MAY_FINISH ? PROBLEM_LATE : PROBLEM_LATE_FINISH,
                             process, row, admits);
    else if (reorder_finish_row(&driver->streams[process], row))
        return;
    else if (row->flags & ROW_MAY_FINISH)
        admit(driver, process, row);
    else if (!is_ongoing)
        driver->options.miss(driver->options.context, PROBLEM_UNKNOWN_FINISH, process, row, admits);
}

static void take_block(LiveDriver *driver, RowReader *reader, int process)
{
    StreamIntake *intake = &driver->intakes[process];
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

static void pull(Producer *producer, int process)
{
    LiveDriver *driver = (LiveDriver *)producer;
    take_block(driver, driver->rows, process);
    if (!driver->intakes[process].has_more)
        producer->pullable &= ~SLOT_BIT(process);
    if (driver->shaped & SLOT_BIT(process))
        live_settle_stream(driver, process);
    else if (producer->pullable)
        live_settle(driver);
    /* Only for the order of pulling. The true one is known when the stream is foreseen. */
    FOR_SLOTS (each, driver->flow ? producer->pullable : SLOT_BIT(process))
        producer->lanes[each].horizon = driver->intakes[each].unread_from;
}

SlotSet live_shared_readings(const LiveDriver *driver)
{
    SlotSet readings = 0;
    FOR_SLOTS (process, driver->shared & driver->shaped)
        if (driver->pattern->processes.items[process].shaping.readings)
            readings |= SLOT_BIT(process);
    return readings;
}

void live_feed(LiveDriver *driver, const Delivery *delivery)
{
    driver->rows = delivery->rows;
    driver->producer.pullable = delivery->processes & driver->sources;
    driver->updates_ongoing = delivery->updates_ongoing;
    driver->updates_measures = delivery->updates_measures;
    driver->producer.pull = pull;
    driver->producer.foresee = live_foresee;
    driver->producer.retract = live_retract;
    live_restore_flow(driver);
    FOR_SLOTS (process, driver->sources)
        driver->intakes[process].admits = live_admits(driver, (int)process, delivery->advanced);
    driver->advanced = max64(delivery->advanced, delivery->advances_to);
    driver->floors = delivery->floors;
    FOR_SLOTS (process, driver->producer.pullable) {
        driver->streams[process].newest =
            max64(driver->streams[process].newest, delivery->newest[process]);
        driver->intakes[process].has_more = true;
        driver->intakes[process].unread_from = MOMENT_PAST;
        delivery->rows->rewind(delivery->rows, (int)process);
    }

    Driver loop = driver_start(&driver->producer, driver->detector);
    for (const Solution *solution; (solution = driver_next(&loop));)
        live_report(driver, solution);
    if (!delivery->is_partial)
        live_preview(driver);
    driver->crowded_until = MOMENT_PAST;
    driver->has_news |= (delivery->processes & driver->sources & ~live_shared_readings(driver)) ||
                        (driver->flow && driver->flow->calendar_rounds > MAX_REPEATED_ROUNDS);
}
