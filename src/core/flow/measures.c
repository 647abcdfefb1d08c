#include "core/flow/measures.h"

/* What the inputs of the measures allow in this round. */
typedef struct Outlook {
    Tick frontier;
    Tick now;     /* an ongoing interval lasts up to and including this */
    Tick present; /* its provisional measures cover the time up to and including this */
    bool is_over; /* what is provisional now will stay so */
} Outlook;

#define FOR_TRACKED(input, steps)                                                                  \
    for (int input = STEPS_AGGREGATES; (input) < (steps)->cell->node->inputs.count; (input)++)     \
        if ((steps)->cell->node->inputs.items[input].use != USE_EXTENT)

static void release_accumulators(const Steps *steps, Draft *draft)
{
    if (!draft->accumulators)
        return;
    FOR_TRACKED (input, steps)
        summary_free(&draft->accumulators[input].summary);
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
    FOR_TRACKED (input, steps) {
        reader_skip_to(&cell->readers[input], min64(start, outlook->frontier));
        draft->accumulators[input] = accumulator_start(
            &cell->node->inputs.items[input], cell->inputs[input], &cell->readers[input], start);
    }
}

/* An interval that holds up to now ends no sooner than that, as shifted. */
static Tick as_shifted(const Steps *steps, const Draft *draft, const Outlook *outlook, Tick time)
{
    bool reaches_now = interval_lasts_forever(&draft->interval) || !draft->is_final ||
                       (interval_is_ongoing(&draft->interval) &&
                        interval_finish(&draft->interval) ==
                            tick_add(outlook->now, 1 + steps->shaping->shift_end));
    return tick_add(time, reaches_now ? min64(0, steps->shaping->shift_end) : 0);
}

/* Where the measures of an interval end if they are taken at `time`. */
static Tick provisional_end(const Steps *steps, const Draft *draft, const Outlook *outlook,
                            Tick time)
{
    const TimeInterval *interval = &draft->interval;
    const Tick end = interval_lasts_forever(interval) ? TICK_FUTURE : interval_end(interval);
    return min64(min64(end, outlook->frontier),
                 moment_add(as_shifted(steps, draft, outlook, time), 1));
}

static bool is_after_bound(const FlowInput *use)
{
    return use->aggregate == AGGREGATE_AFTER_START || use->aggregate == AGGREGATE_AFTER_END;
}

/* Returns the time whose value it gives. While the interval goes on, that can still rise. */
static Tick time_after_bound(const Draft *draft, const FlowInput *use)
{
    const TimeInterval *interval = &draft->interval;
    return tick_add(use->aggregate == AGGREGATE_AFTER_START ? interval_start(interval)
                                                            : interval_finish(interval),
                    use->offset);
}

static Scalar aggregate_until(const Draft *draft, const FlowInput *use, Accumulator *accumulator,
                              Tick end, Tick frontier)
{
    const Duration length = ticks_apart(interval_start(&draft->interval), end);
    if (use->aggregate == AGGREGATE_AFTER_END && interval_is_ongoing(&draft->interval))
        return SCALAR_NULL;
    if (is_after_bound(use))
        return accumulator_value_at(accumulator, time_after_bound(draft, use), frontier);
    return use->aggregate == AGGREGATE_MERGED   ? scalar_of_integer(draft->merged)
           : use->aggregate == AGGREGATE_LENGTH ? (Scalar){length, length == UNBOUNDED}
                                                : accumulator_finish(accumulator, end, frontier);
}

static bool is_true_of(const Steps *steps, const Draft *draft, const Expression *test,
                       const Scalar *payload)
{
    return test &&
           scalar_is_true(expression_evaluate(test, steps->cell->scope->evaluator, payload,
                                              draft->interval.span.start_lo, draft->is_in_doubt));
}

/* Decides keep_if for an unfinished interval, if no later row can change it. */
static void decide_early(const Steps *steps, Draft *draft, const Outlook *outlook)
{
    const FlowNode *node = steps->cell->node;
    const Tick end = provisional_end(steps, draft, outlook, outlook->now);
    Scalar payload[1 + MAX_AGGREGATES];
    if (!(node->surely_kept || node->surely_dropped) || end <= interval_start(&draft->interval))
        return;
    for (int input = STEPS_AGGREGATES; input < node->inputs.count; input++) {
        const Aggregate aggregate = node->inputs.items[input].aggregate;
        /* The accumulators of these aggregates own no memory, so a copy can go on alone. */
        Accumulator copy = draft->accumulators[input];
        payload[PAYLOAD_OF_INPUT(input)] =
            aggregate_direction(aggregate) != 0 || aggregate == AGGREGATE_AT_START
                ? aggregate_until(draft, &node->inputs.items[input], &copy, end, outlook->frontier)
                : SCALAR_NULL;
    }
    draft->is_surely_kept = is_true_of(steps, draft, node->surely_kept, payload);
    if (is_true_of(steps, draft, node->surely_dropped, payload))
        draft->fate = FATE_DROPPED;
}

/* Whether the interval has ended, and the inputs are known for all of it. */
static bool is_complete(const Draft *draft, const Outlook *outlook)
{
    return draft->is_final && !interval_is_ongoing(&draft->interval) &&
           interval_finish(&draft->interval) < outlook->frontier;
}

static bool awaits_later_value(const Steps *steps, const Draft *draft, const Outlook *outlook)
{
    FOR_EACH (use, steps->cell->node->inputs)
        if (is_after_bound(use) && time_after_bound(draft, use) >= outlook->frontier)
            return true;
    return false;
}

static void finish(const Steps *steps, Draft *draft, const Outlook *outlook, bool is_provisional)
{
    const FlowNode *node = steps->cell->node;
    Tick end = interval_end(&draft->interval);
    if (is_provisional) {
        decide_early(steps, draft, outlook);
        if (!is_complete(draft, outlook))
            end = provisional_end(steps, draft, outlook, outlook->present);
        draft->interval.flags |= INTERVAL_PROVISIONAL;
    }
    draft->payload = NEW_ARRAY(Scalar, flow_node_payload_width(node));
    draft->payload[PAYLOAD_VALUE] = scalar_of_integer(draft->interval.payload);
    for (int input = STEPS_AGGREGATES; input < node->inputs.count; input++)
        draft->payload[PAYLOAD_OF_INPUT(input)] = aggregate_until(
            draft, &node->inputs.items[input], &draft->accumulators[input], end, outlook->frontier);
    release_accumulators(steps, draft);
}

static void measure(const Steps *steps, Draft *draft, const Outlook *outlook)
{
    const TimeInterval *interval = &draft->interval;
    if (!draft->accumulators)
        begin(steps, draft, outlook);
    if (is_complete(draft, outlook) && !awaits_later_value(steps, draft, outlook))
        finish(steps, draft, outlook, false);
    else if (draft->is_final && outlook->is_over)
        finish(steps, draft, outlook, true);
    else {
        Tick limit =
            min64(min64(outlook->frontier, as_shifted(steps, draft, outlook, outlook->present)),
                  interval_lasts_forever(interval) ? TICK_FUTURE : interval_finish(interval));
        FOR_TRACKED (input, steps) {
            const FlowInput *use = &steps->cell->node->inputs.items[input];
            Accumulator *accumulator = &draft->accumulators[input];
            if (!is_after_bound(use))
                accumulator_advance(accumulator, limit);
            else if (use->aggregate == AGGREGATE_AFTER_START)
                accumulator_value_at(accumulator, time_after_bound(draft, use), outlook->frontier);
            else
                reader_skip_to(&accumulator->reader,
                               min64(outlook->frontier, time_after_bound(draft, use)));
            reader_keep_place(&accumulator->reader);
        }
    }
}

void measures_run(Steps *steps)
{
    const FlowCell *cell = steps->cell;
    const FlowScope *scope = cell->scope;
    const Tick now = scope->log_ends ? steps->extent.last : scope->as_of;
    Outlook outlook = {.frontier = scope->log_ends ? TICK_FUTURE : tick_add(scope->as_of, 1),
                       .now = now,
                       .present = scope->is_current ? min64(steps->extent.last, now) : now};
    Tick stop = TICK_FUTURE;
    Tick next_start = tick_add(steps->unseen_from, steps->shaping->shift_start);
    FOR_TRACKED (input, steps) {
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
    FOR_TRACKED (input, steps)
        reader_skip_to(&cell->readers[input], min64(next_start, outlook.frontier));
}
