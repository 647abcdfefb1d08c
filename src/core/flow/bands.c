#include "core/flow/bands.h"

#include "core/flow/draft.h"
#include "core/flow/leaps.h"
#include "core/flow/windows.h"

/* A larger flow is never taken to be steady. */
#define MAX_BANDED_NODES 64
#define ANY_COUNT 1e9
/* The search finds the edge of a band to within a hundredth of its distance. */
#define LEAST_DISTANCE 1e-12
#define BISECTIONS 16

typedef struct BandSearch {
    const Flow *flow;
    ValueRange known[MAX_BANDED_NODES]; /* Each node's readers have these, or will get them. */
    ValueRange ranges[MAX_BANDED_NODES];
} BandSearch;

static int index_of(const BandSearch *search, const FlowCell *cell)
{
    return (int)(cell - search->flow->cells);
}

static void note_value(BandSearch *search, const FlowCell *cell, Scalar value)
{
    ValueRange *known = &search->known[index_of(search, cell)];
    *known = range_hull(*known, range_of_scalar(cell_kind(cell), value));
}

/* Such a function gives a value between the least and the greatest that it has kept. */
static bool is_window_of_values(const FlowNode *node)
{
    const Aggregate aggregate = node->aggregate;
    return node->kind == FLOW_AGO ||
           ((node->kind == FLOW_WINDOW || node->kind == FLOW_LAST) &&
            (aggregate == AGGREGATE_AVG || aggregate == AGGREGATE_PERCENTILE ||
             aggregate == AGGREGATE_TIME_AVG || aggregate_is_extreme(aggregate)));
}

static ValueRange range_of_window(const FlowNode *node, ValueRange values)
{
    values.may_be_null = true;
    return node->kind == FLOW_AGO || aggregate_is_extreme(node->aggregate)
               ? values
               : range_with_rounding(values);
}

static void note_known_values(BandSearch *search, const FlowCell *cell)
{
    const Track *track = &cell->track;
    search->known[index_of(search, cell)] = EMPTY_RANGE;
    note_value(search, cell, track->latest);
    for (int64_t i = track_first_needed(track) - track->dropped; i < track->entries.count; i++)
        note_value(search, cell,
                   (Scalar){track->entries.items[i].word, track->entries.items[i].is_null});
    for (int i = 0; i < cell->node->inputs.count && cell->node->kind != FLOW_STEPS; i++)
        if (cell->node->inputs.items[i].use != USE_EXTENT)
            note_value(search, cell->inputs[i], cell->readers[i].value);
    if (is_window_of_values(cell->node))
        search->known[index_of(search, cell)] =
            range_hull(search->known[index_of(search, cell)],
                       range_of_window(cell->node, window_values(cell)));
}

static ValueRange input_range(const BandSearch *search, const FlowCell *cell, int input)
{
    return search->ranges[index_of(search, cell->inputs[input])];
}

static void find_leaves(const BandSearch *search, const FlowCell *cell, ValueRange *leaves)
{
    for (int i = 0; i < cell->node->inputs.count; i++)
        leaves[i] = range_as_leaf(cell->node->inputs.items[i].use, input_range(search, cell, i));
}

static bool stays_as_it_is(const FlowCell *cell, const ValueRange *leaves, ValueRange *result)
{
    ValueRange holds;
    if (!predicate_is_steady(cell, leaves, &holds))
        return false;
    *result = (ValueRange){0, 0, holds.may_be_null};
    return true;
}

static bool steps_have_interval(const Steps *steps)
{
    const Base *base = steps->base;
    return base->shaper.is_open || base->shaper.chain.count > 0 || base->pieces.count > 0 ||
           steps->drafts.count > 0;
}

/*
 * Whether no input in this range can change the aggregate. An input at its extreme is likely to
 * pass it next, which would wake all rules of its stream.
 */
static bool aggregate_stays(Aggregate aggregate, const Accumulator *accumulator, ValueRange input)
{
    const Summary *summary = &accumulator->summary;
    if (aggregate == AGGREGATE_AT_START)
        return accumulator->has_state;
    if (!aggregate_is_extreme(aggregate) || summary->counts_corners || summary->found.is_null ||
        cell_kind(summary->input) != SCALAR_NUMBER)
        return false;
    const ValueRange found = range_of_scalar(SCALAR_NUMBER, summary->found);
    return aggregate_is_minimum(aggregate) ? input.low > found.high : input.high < found.low;
}

/* Most measures need every sample, but the peak of an open interval needs none that is below it. */
static bool measures_stay(const BandSearch *search, const FlowCell *cell)
{
    const Steps *steps = cell->own;
    const Draft *draft = steps->drafts.count == 1 ? steps->drafts.items : NULL;
    if (cell->node->inputs.count == STEPS_AGGREGATES)
        return true;
    const bool has_one_open_interval = draft && !draft->is_final && steps->base->shaper.is_open &&
                                       input_range(search, cell, STEPS_BASE).high <= 0;
    if (!has_one_open_interval || !draft->accumulators || cell->node->has_mutable_measure)
        return false;
    for (int i = STEPS_AGGREGATES; i < cell->node->inputs.count; i++)
        if (!aggregate_stays(cell->node->inputs.items[i].aggregate, &draft->accumulators[i],
                             input_range(search, cell, i)))
            return false;
    return true;
}

/* An interval on its way changes the track as time passes. */
static bool steps_are_steady(const BandSearch *search, const FlowCell *cell, ValueRange *result)
{
    const Steps *steps = cell->own;
    const ValueRange rows = input_range(search, cell, STEPS_BASE);
    const bool has_interval = rows.high > 0 || steps_have_interval(steps);
    *result = (ValueRange){0, has_interval ? ANY_COUNT : 0, rows.may_be_null};
    return !has_interval || (!steps_have_splitter(steps) && measures_stay(search, cell));
}

static ValueRange range_of_function(const BandSearch *search, const FlowCell *cell)
{
    const FlowNode *node = cell->node;
    const ValueRange input = input_range(search, cell, 0);
    if (is_window_of_values(node))
        return range_of_window(node, input);
    if (node->kind == FLOW_ELAPSED)
        return (ValueRange){0, input.high > 0 ? ANY_NUMBER : 0, input.may_be_null};
    if (node->kind == FLOW_LINE || node->kind == FLOW_HOLD)
        return input;
    return (ValueRange){-ANY_NUMBER, ANY_NUMBER, true};
}

static bool cell_is_steady(const BandSearch *search, const FlowCell *cell, const ValueRange *inputs,
                           ValueRange *result)
{
    ValueRange leaves[MAX_BANDED_NODES];
    find_leaves(search, cell, leaves);
    switch (cell->node->kind) {
    case FLOW_SIGNAL:
    case FLOW_ROWS:
        *result = inputs[cell->node->process];
        return true;
    case FLOW_CONSTANT:
    case FLOW_FORMULA:
    case FLOW_SPLITTER:
    case FLOW_CURVE:
    case FLOW_CROSSING:
        return expression_range(cell->node->expression, leaves, result);
    case FLOW_PREDICATE:
        return stays_as_it_is(cell, leaves, result);
    case FLOW_STEPS:
        return steps_are_steady(search, cell, result);
    case FLOW_ATTRIBUTE:
        *result = range_of_scalar(cell_kind(cell), cell->scope->attributes[cell->node->process]);
        return true;
    case FLOW_CALENDAR:
    case FLOW_GROUP:
        return false;
    default:
        *result = range_of_function(search, cell);
        return true;
    }
}

static bool is_steady(BandSearch *search, const ValueRange *inputs)
{
    FOR_EACH (each, search->flow->active) {
        const int index = index_of(search, *each);
        ValueRange range;
        if ((*each)->node->inputs.count > MAX_BANDED_NODES ||
            !cell_is_steady(search, *each, inputs, &range))
            return false;
        search->ranges[index] = range_hull(range, search->known[index]);
    }
    return true;
}

/* Returns how far this bound alone can move in the direction of `sign`, and leaves it as it was. */
static double room_of(BandSearch *search, ValueRange *inputs, double *bound, double sign)
{
    const double from = *bound;
    double possible = LEAST_DISTANCE;
    double impossible = ANY_NUMBER;
    *bound = from + sign * ANY_NUMBER;
    if (is_steady(search, inputs))
        possible = ANY_NUMBER;
    for (int i = 0; i < BISECTIONS && possible < impossible; i++) {
        const double distance = sqrt(possible * impossible);
        *bound = from + sign * distance;
        *(is_steady(search, inputs) ? &possible : &impossible) = distance;
    }
    *bound = from;
    return possible > LEAST_DISTANCE ? possible : 0;
}

bool flow_find_bands(const Flow *flow, SlotSet widened, ValueRange *inputs)
{
    static const double shares[] = {1, 0.49, 0.24, 0.06, 0};
    BandSearch search;
    ValueRange narrow[MAX_SLOTS];
    double below[MAX_SLOTS];
    double above[MAX_SLOTS];
    if (flow->scope.plan->nodes.count > MAX_BANDED_NODES)
        return false;
    search.flow = flow;
    FOR_EACH (cell, flow->active)
        note_known_values(&search, *cell);
    if (!is_steady(&search, inputs))
        return false;
    FOR_SLOTS (process, widened) {
        narrow[process] = inputs[process];
        below[process] = room_of(&search, inputs, &inputs[process].low, -1);
        above[process] = room_of(&search, inputs, &inputs[process].high, 1);
    }

    /* Signals that meet in one comparison must share their room. */
    for (int i = 0; i < LENGTH_OF(shares); i++) {
        FOR_SLOTS (process, widened) {
            inputs[process].low = narrow[process].low - shares[i] * below[process];
            inputs[process].high = narrow[process].high + shares[i] * above[process];
        }
        if (is_steady(&search, inputs))
            break;
    }
    return true;
}

bool flow_looks_back(const Flow *flow)
{
    FOR_EACH (cell, flow->active)
        if ((*cell)->node->kind >= FLOW_LINE)
            return true;
    return flow->lead > 0;
}

bool flow_has_intervals(const Flow *flow)
{
    FOR_EACH (cell, flow->active)
        if ((*cell)->node->kind == FLOW_STEPS && steps_have_interval((*cell)->own))
            return true;
    return false;
}
