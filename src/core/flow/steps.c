#include "core/flow/steps.h"

#include "core/flow/cooldown.h"
#include "core/flow/doubt.h"
#include "core/flow/measures.h"
#include "core/flow/split.h"

void steps_start(FlowCell *cell)
{
    Lane *lane = cell->fills_lane ? cell->lane : NULL;
    const FlowNode *node = cell->node;
    Steps *steps = cell->own = cell->own ? cell->own : NEW(Steps);
    FOR_EACH (draft, steps->drafts)
        measures_free(steps, draft);
    *steps = (Steps){cell,
                     &cell_process(cell)->shaping,
                     cell->inputs[STEPS_BASE]->own,
                     lane,
                     node->expression || (lane && node->inputs.count > STEPS_AGGREGATES &&
                                          (cell->scope->wants_measures || node->is_in_condition)),
                     .drafts = steps->drafts,
                     .cuttable_from = TICK_FUTURE,
                     .first_start = TICK_FUTURE,
                     .last_start = TICK_PAST,
                     .last_end = TICK_PAST,
                     .last_kept = steps->last_kept,
                     .doubted_until = TICK_PAST,
                     .events = steps->events};
    steps->drafts.count = steps->last_kept.count = 0;
    PUSH(steps->last_kept) = span_exact(MOMENT_PAST, MOMENT_PAST);
    steps->base->is_exact =
        cell->track.is_read || steps_have_splitter(steps) || node->inputs.count > STEPS_AGGREGATES;
    steps->base->needs_release |= steps_have_splitter(steps);
    if (lane)
        lane->payload_width = steps->measures ? flow_node_payload_width(node) : 0;
}

/* False if it is dropped. */
static bool shift(const Shaping *shaping, TimeInterval *interval)
{
    const Span was = interval->span;
    const bool may_be_instant = span_is_instant(&was);
    Span *span = &interval->span;
    if (shaping->shift_start == 0 && shaping->shift_end == 0)
        return true;
    *span = (Span){moment_floor(moment_widen(was.start_lo) + shaping->shift_start),
                   moment_ceiling(moment_widen(was.start_hi) + shaping->shift_start),
                   moment_floor(moment_widen(was.end_lo) + shaping->shift_end),
                   moment_ceiling(moment_widen(was.end_hi) + shaping->shift_end)};
    if (shaping->shift_end != 0)
        interval->flags &= ~INTERVAL_ENDS_IN_INSTANT;
    if (shaping->shift_start == shaping->shift_end) {
        interval->flags |= may_be_instant ? INTERVAL_ENDS_IN_INSTANT : 0;
        return true;
    }

    Span value = interval->flags & INTERVAL_MAY_BE_INSTANT ? span_from_hull(was) : was;
    Duration growth = shaping->shift_end - shaping->shift_start;
    Wide least = may_be_instant ? 0 : span_least_duration(&value);
    if (span_greatest_duration(&value) + growth <= 0 || span->end_hi <= span->start_lo)
        return false;
    interval->flags &= ~INTERVAL_MAY_BE_INSTANT;
    if (least + growth <= 0)
        interval->flags |= INTERVAL_DOUBTFUL;
    return span_make_period(*span, span) == SPAN_VALID;
}

/* For a process that is keyed only by its measures or split_by: whether it ends after their first
 * row. */
static Fate fate_in_key(const Steps *steps, const Draft *draft)
{
    const FlowCell *cell = steps->cell;
    const TimeInterval *interval = &draft->interval;
    Tick frontier = TICK_FUTURE;
    if (cell->node->is_keyed == cell->inputs[STEPS_BASE]->node->is_keyed)
        return FATE_KEPT;
    for (int i = 0; i < cell->node->inputs.count; i++)
        if (cell->inputs[i]->node->is_keyed)
            frontier = min64(frontier, cell->inputs[i]->track.extent.frontier);

    Tick end = interval_lasts_forever(interval) ? TICK_FUTURE : interval_end(interval);
    if (end > steps->extent.first)
        return FATE_KEPT;
    if (!draft->is_final)
        return FATE_UNDECIDED;
    if (!interval_is_ongoing(interval) && end <= frontier)
        return FATE_DROPPED;
    return !steps->extent.is_finished                                    ? FATE_UNDECIDED
           : cell->scope->log_ends && steps->extent.first == TICK_FUTURE ? FATE_DROPPED
                                                                         : FATE_DOUBTFUL;
}

static void shape(Steps *steps, Draft *draft)
{
    TimeInterval *interval = &draft->interval;
    draft->is_final = split_view(steps, draft, interval);
    if (draft->is_final && (interval->flags & INTERVAL_OPEN) && steps_have_splitter(steps))
        steps->unseen_from =
            min64(steps->unseen_from,
                  steps->cuttable_from = min64(steps->cuttable_from, interval_finish(interval)));
    if (!shaping_limits_keep(steps->shaping, interval) || !shift(steps->shaping, interval)) {
        draft->fate = FATE_DROPPED;
        return;
    }
    if (draft->is_final || !(interval->flags & INTERVAL_DOUBTFUL)) {
        steps->first_start = min64(steps->first_start, interval_start(interval));
        steps->last_start = max64(steps->last_start, interval_start(interval));
        steps->last_end = max64(
            steps->last_end, tick_add(interval_finish(interval), -interval_is_ongoing(interval)));
    }
}

static Fate fate_by_measures(const Steps *steps, const Draft *draft)
{
    const Expression *keep_if = steps->cell->node->expression;
    if (!keep_if)
        return FATE_KEPT;
    if (!draft->payload)
        return FATE_UNDECIDED;
    if (draft->interval.flags & INTERVAL_PROVISIONAL)
        return draft->is_surely_kept ? FATE_KEPT : FATE_DOUBTFUL;
    return scalar_is_true(expression_evaluate(keep_if, steps->cell->scope->evaluator,
                                              draft->payload, draft->interval.span.start_lo,
                                              draft->is_in_doubt))
               ? FATE_KEPT
               : FATE_DROPPED;
}

static Fate decide(const Steps *steps, const Draft *draft)
{
    bool is_doubtful = draft->interval.flags & INTERVAL_DOUBTFUL;
    Fate in_key = fate_in_key(steps, draft);
    if (in_key == FATE_UNDECIDED || in_key == FATE_DROPPED)
        return in_key;
    if (is_doubtful && !draft->is_final)
        return FATE_UNDECIDED;
    Fate fate = fate_by_measures(steps, draft);
    return fate == FATE_KEPT && (is_doubtful || in_key == FATE_DOUBTFUL) ? FATE_DOUBTFUL : fate;
}

static void put_in_lane(const Steps *steps, const Draft *draft)
{
    const FlowScope *scope = steps->cell->scope;
    Lane *lane = steps->lane;
    TimeInterval interval = draft->interval;
    bool is_provisional = interval.flags & INTERVAL_PROVISIONAL;
    interval.flags &= ~(scope->log_ends ? INTERVAL_OPEN : 0);
    interval.flags |= draft->fate == FATE_DOUBTFUL ? INTERVAL_DOUBTFUL : 0;
    if (steps->shaping->clock_error > 0)
        interval.span = span_widen(&interval.span, steps->shaping->clock_error);
    /* It has ended, but rows to come decide whether it counts. */
    if (!scope->log_ends && !interval_is_ongoing(&interval) &&
        ((draft->fate == FATE_DOUBTFUL && steps->base->is_exact) ||
         (is_provisional && steps->cell->node->is_in_condition))) {
        interval.flags |= INTERVAL_OPEN;
        lane->unsettled_from = min64(lane->unsettled_from, interval.span.end_lo);
    }
    lane_add(lane, &interval, draft->payload);
}

static void fill_lane(Steps *steps)
{
    Tick horizon = tick_add(steps->unseen_from, steps->shaping->shift_start);
    FOR_EACH (draft, steps->drafts) {
        if (draft->is_in_lane || draft->fate == FATE_DROPPED)
            continue;
        draft->is_in_lane =
            draft->is_cooled && draft->is_final && (draft->payload || !steps->measures);
        if (draft->is_in_lane && !draft->is_in_doubt)
            put_in_lane(steps, draft);
        else if (!draft->is_in_lane)
            horizon = min64(horizon, interval_start(&draft->interval));
    }
    steps->lane->horizon =
        moment_floor(moment_widen(tick_moment(horizon)) - steps->shaping->clock_error);
    if (!steps->extent.is_finished)
        return;
    steps->lane->supply = steps->cell->scope->log_ends ? SUPPLY_ENDED : SUPPLY_PAUSED;
    steps->lane->is_stopped = steps->cell->scope->log_ends && steps->unseen_from != TICK_FUTURE;
}

static Extent extent_of_track(const Steps *steps)
{
    const FlowCell *cell = steps->cell;
    const Extent *base = &cell->inputs[STEPS_BASE]->track.extent;
    const Duration lead = min64(0, steps->shaping->shift_start);
    Extent extent = steps->extent;
    extent.stop = min64(cell->track.extent.stop,
                        tick_add(cell->inputs[STEPS_SPLITTER]->track.extent.stop, lead));
    extent.frontier = min64(base->frontier, tick_add(steps->unseen_from, lead));
    /* A shift moves a row. A start or an end that comes with the passing of time is none. */
    extent.last =
        max64(max64(extent.last,
                    min64(steps->last_start, tick_add(extent.last, steps->shaping->shift_start))),
              min64(steps->last_end, tick_add(extent.last, steps->shaping->shift_end)));
    if (cell->node->is_keyed == cell->inputs[STEPS_BASE]->node->is_keyed)
        extent.first = min64(extent.first, steps->first_start);
    if (!extent.is_finished && extent.first > steps->extent.frontier)
        extent.frontier = min64(extent.frontier, steps->extent.frontier);

    FOR_EACH (draft, steps->drafts) {
        const TimeInterval *interval = &draft->interval;
        if (draft->fate == FATE_DROPPED)
            continue;
        if (!draft->is_cooled)
            extent.frontier = min64(extent.frontier, interval_start(interval));
        else if (draft->fate == FATE_DOUBTFUL)
            extent.stop = min64(extent.stop, interval_start(interval));
        else if (!draft->is_final)
            extent.frontier = min64(extent.frontier, interval_finish(interval));
        else if (interval->flags & INTERVAL_OPEN)
            extent.stop = min64(extent.stop, interval_finish(interval));
    }
    extent.frontier = max64(cell->track.extent.frontier, min64(extent.frontier, extent.stop));
    return extent;
}

static int compare_events(const void *a, const void *b, void *unused)
{
    return compare64(((const TrackEvent *)a)->at, ((const TrackEvent *)b)->at);
}

/* The starts and ends before the frontier, in order. */
static void list_events(Steps *steps, const Extent *extent)
{
    steps->events.count = 0;
    FOR_EACH (draft, steps->drafts) {
        const TimeInterval *interval = &draft->interval;
        const Tick bounds[] = {interval_start(interval),
                               !draft->is_final || interval_is_ongoing(interval) ? TICK_FUTURE
                               : span_is_instant(&interval->span) ? interval_end(interval)
                                                                  : interval_finish(interval)};
        if (draft->fate == FATE_DROPPED || !draft->is_cooled)
            continue;
        for (; draft->bounds_in_track < 2 && bounds[draft->bounds_in_track] < extent->frontier;
             draft->bounds_in_track++)
            PUSH(steps->events) =
                (TrackEvent){bounds[draft->bounds_in_track], draft->bounds_in_track ? -1 : 1};
        if (draft->is_final && draft->bounds_in_track < 2 &&
            bounds[draft->bounds_in_track] >= extent->stop)
            draft->bounds_in_track = 2;
    }
    if (steps->events.count > 1)
        host_sort(steps->events.items, steps->events.count, sizeof(TrackEvent), compare_events,
                  NULL);
}

static void fill_track(Steps *steps, const Extent *extent)
{
    Track *track = &steps->cell->track;
    TrackReader *known = &steps->cell->readers[STEPS_BASE];
    list_events(steps, extent);
    for (int next = 0;;) {
        Tick at = min64(reader_peek(known),
                        next < steps->events.count ? steps->events.items[next].at : TICK_FUTURE);
        if (at >= extent->frontier)
            return;
        reader_take_tick(known, at);
        for (; next < steps->events.count && steps->events.items[next].at == at; next++) {
            steps->active += steps->events.items[next].change;
            if (steps->events.items[next].change > 0)
                track_add(track, at, scalar_of_integer(steps->active), true);
        }
        track_change(track, at,
                     (Scalar){steps->active, steps->active == 0 && known->value.is_null});
    }
}

static void drop_finished_drafts(Steps *steps)
{
    int kept = 0;
    FOR_EACH (draft, steps->drafts) {
        bool is_done = draft->fate == FATE_DROPPED ||
                       (draft->is_cooled && (draft->is_in_lane || !steps->lane) &&
                        (draft->bounds_in_track == 2 || !steps->cell->track.is_read));
        if (draft->fate == FATE_DROPPED || (is_done && draft->is_final))
            measures_free(steps, draft);
        if (!is_done || !draft->is_final)
            steps->drafts.items[kept++] = *draft;
    }
    steps->drafts.count = kept;
}

void steps_run(FlowCell *cell)
{
    Steps *steps = cell->own;
    steps->extent = cell_inputs_extent(cell);
    split_take_pieces(steps);
    FOR_EACH (draft, steps->drafts)
        if (!draft->is_final)
            shape(steps, draft);
    const Tick sure_from = doubt_run(steps);
    if (steps->measures)
        measures_run(steps);
    FOR_EACH (draft, steps->drafts)
        if (draft->fate == FATE_UNDECIDED)
            draft->fate = decide(steps, draft);
    cooldown_run(steps);

    Extent extent = extent_of_track(steps);
    if (cell->track.is_read)
        fill_track(steps, &extent);
    cell->track.extent = extent;
    cell->track.extent.sure_from = sure_from;
    if (steps->lane)
        fill_lane(steps);
    drop_finished_drafts(steps);

    /* What it has no more use for must not pile up. */
    for (int input = 0; input < cell->node->inputs.count; input++)
        if (input == STEPS_BASE ? extent.frontier >= extent.stop
                                : input >= STEPS_AGGREGATES && !steps->measures)
            cell->readers[input].next = INT64_MAX;
}
