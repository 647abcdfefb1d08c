#include "core/flow/measures.h"

/* What the inputs of the measures allow in this round. */
typedef struct Outlook {
    Tick frontier;
    Tick present; /* provisional measures cover the time up to and including this */
    bool is_over; /* what is provisional now will stay so */
} Outlook;

#define FOR_TRACKED(input, steps)                                                                  \
    for (int input = STEPS_AGGREGATES; (input) < (steps)->cell->node->inputs.count; (input)++)     \
        if ((steps)->cell->node->inputs.items[input].use != USE_EXTENT)

static void release_accumulators(const Steps *steps, Draft *draft)
{
    if (!draft->accumulators)
        return;
    FOR_TRACKED(input, steps)
    exact_sum_free(&draft->accumulators[input].sum);
    host_free(draft->accumulators);
    draft->accumulators = NULL;
}

void measures_free(const Steps *steps, Draft *draft)
{
    release_accumulators(steps, draft);
    host_free(draft->payload);
    draft->payload = NULL;
}

static void begin(const Steps *steps, Draft *draft, const Outlook *outlook)
{
    const FlowCell *cell = steps->cell;
    const Tick start = interval_start(&draft->interval);
    draft->accumulators = NEW_ARRAY(Accumulator, cell->node->inputs.count);
    FOR_TRACKED(input, steps)
    {
        reader_skip_to(&cell->readers[input], min64(start, outlook->frontier));
        draft->accumulators[input] = accumulator_start(cell->node->inputs.items[input].aggregate,
                                                       &cell->readers[input], start);
    }
}

/* An interval that holds up to the present ends no sooner than that, as shifted. */
static Tick present_of(const Steps *steps, const Draft *draft, const Outlook *outlook)
{
    bool reaches_present = interval_lasts_forever(&draft->interval) || !draft->is_final ||
                           (interval_is_ongoing(&draft->interval) &&
                            interval_finish(&draft->interval) ==
                                tick_add(outlook->present, 1 + steps->shaping->shift_end));
    return tick_add(outlook->present, reaches_present ? min64(0, steps->shaping->shift_end) : 0);
}

static void finish(const Steps *steps, Draft *draft, const Outlook *outlook, bool is_provisional)
{
    const FlowNode *node = steps->cell->node;
    const TimeInterval *interval = &draft->interval;
    const Tick start = interval_start(interval);
    Tick end = interval_lasts_forever(interval) ? TICK_FUTURE : interval_end(interval);
    if (is_provisional) {
        end =
            min64(min64(end, outlook->frontier), moment_add(present_of(steps, draft, outlook), 1));
        draft->interval.flags |= INTERVAL_PROVISIONAL;
    }
    const Duration length = ticks_apart(start, end);
    draft->payload = NEW_ARRAY(Scalar, flow_node_payload_width(node));
    draft->payload[PAYLOAD_VALUE] = scalar_of_integer(interval->payload);
    for (int input = STEPS_AGGREGATES; input < node->inputs.count; input++) {
        Aggregate aggregate = node->inputs.items[input].aggregate;
        draft->payload[PAYLOAD_OF_INPUT(input)] =
            aggregate == AGGREGATE_MERGED ? scalar_of_integer(draft->merged)
            : aggregate == AGGREGATE_LENGTH
                ? (Scalar){length, length == UNBOUNDED}
                : accumulator_finish(&draft->accumulators[input], end, outlook->frontier);
    }
    release_accumulators(steps, draft);
}

static void measure(const Steps *steps, Draft *draft, const Outlook *outlook)
{
    const TimeInterval *interval = &draft->interval;
    const bool has_ended = draft->is_final && !interval_is_ongoing(interval);
    if (!draft->accumulators)
        begin(steps, draft, outlook);
    if (has_ended && interval_finish(interval) < outlook->frontier)
        finish(steps, draft, outlook, false);
    else if (draft->is_final && outlook->is_over)
        finish(steps, draft, outlook, true);
    else {
        Tick limit =
            min64(min64(outlook->frontier, present_of(steps, draft, outlook)),
                  interval_lasts_forever(interval) ? TICK_FUTURE : interval_finish(interval));
        FOR_TRACKED(input, steps)
        {
            accumulator_advance(&draft->accumulators[input], limit);
            reader_keep_place(&draft->accumulators[input].reader);
        }
    }
}

void measures_run(Steps *steps)
{
    const FlowCell *cell = steps->cell;
    const FlowScope *scope = cell->scope;
    Outlook outlook = {scope->log_ends ? TICK_FUTURE : tick_add(scope->as_of, 1),
                       scope->log_ends ? steps->extent.last : scope->as_of};
    Tick stop = TICK_FUTURE;
    Tick next_start = tick_add(steps->unseen_from, steps->shaping->shift_start);
    FOR_TRACKED(input, steps)
    {
        outlook.frontier = min64(outlook.frontier, cell->inputs[input]->track.extent.frontier);
        stop = min64(stop, cell->inputs[input]->track.extent.stop);
    }
    outlook.is_over = steps->extent.is_finished ||
                      (outlook.frontier >= stop &&
                       tick_add(outlook.present, min64(0, steps->shaping->shift_end)) >= stop);

    FOR_EACH (draft, steps->drafts) {
        if (draft->fate == FATE_DROPPED || draft->payload)
            continue;
        if (interval_start(&draft->interval) >= outlook.frontier && !outlook.is_over) {
            next_start = min64(next_start, interval_start(&draft->interval));
            break;
        }
        measure(steps, draft, &outlook);
        host_check_interrupts();
    }
    FOR_TRACKED(input, steps)
    reader_skip_to(&cell->readers[input], min64(next_start, outlook.frontier));
}
