#include "core/flow/functions.h"

#include "core/flow/accumulator.h"

typedef struct Remembered {
    Tick at;
    int64_t word;
} Remembered;

typedef struct FunctionState {
    /* From `first` on: the last values in force, or the samples that can yet be a window's extreme.
     */
    VECTOR(Remembered) kept;
    int first;
    ExactSum sum;
    int sure_samples;
    Tick sure_from;
} FunctionState;

void function_start(FlowCell *cell)
{
    FunctionState *state = cell->own = cell->own ? cell->own : NEW(FunctionState);
    state->kept.count = state->first = 0;
    state->sure_samples = 0;
    state->sure_from = cell->scope->cut == TICK_PAST ? TICK_PAST : TICK_FUTURE;
    exact_sum_clear(&state->sum);
    if (cell->node->kind == FLOW_WINDOW && cell->node->aggregate == AGGREGATE_COUNT)
        track_add(&cell->track, TICK_PAST, scalar_of_integer(0), false);
}

static void forget_oldest(FunctionState *state)
{
    if (++state->first <= state->kept.count / 2)
        return;
    state->kept.count -= state->first;
    memmove(state->kept.items, state->kept.items + state->first,
            sizeof(Remembered) * state->kept.count);
    state->first = 0;
}

/* Returns the frontier up to which the cell has yet to work. */
static Tick input_frontier(const FlowCell *cell)
{
    return cell->inputs[0]->track.extent.frontier;
}

static void follow_input(FlowCell *cell, Tick sure_from)
{
    cell->track.extent = cell->inputs[0]->track.extent;
    cell->track.extent.sure_from = sure_from;
}

static void follow_input_by_distance(FlowCell *cell)
{
    follow_input(cell, tick_add(cell->inputs[0]->track.extent.sure_from, cell->node->distance));
}

void ago_run(FlowCell *cell)
{
    const Tick frontier = input_frontier(cell);
    TrackReader *reader = &cell->readers[0];
    for (Tick at; (at = tick_add(reader_peek(reader), cell->node->distance)) < frontier;) {
        reader_take(reader);
        track_change(&cell->track, at, reader->value);
    }
    follow_input_by_distance(cell);
}

static Scalar rate_between(const FlowCell *cell, const Remembered *before, const Remembered *latest)
{
    const double seconds = seconds_of(ticks_apart(before->at, latest->at));
    const double change =
        cell_subtract(cell, word_as_number(latest->word), word_as_number(before->word));
    return seconds == 0 ? SCALAR_NULL : cell_round(cell, scalar_of_number(change / seconds));
}

/* A discrete signal is NULL between any two samples, which therefore makes it forget nothing. */
void prev_run(FlowCell *cell)
{
    const Tick frontier = input_frontier(cell);
    FunctionState *state = cell->own;
    TrackReader *reader = &cell->readers[0];
    for (Tick at; (at = reader_peek(reader)) < frontier;) {
        const bool is_sampled = reader_take_tick(reader, at);
        const bool forgets = reader->value.is_null && !cell->node->is_discrete;
        if (forgets)
            state->kept.count = state->first = 0;
        const bool remembers = is_sampled && !reader->value.is_null;
        if (remembers)
            PUSH(state->kept) = (Remembered){at, reader->value.word};
        if (state->kept.count - state->first > cell->node->distance + 1)
            forget_oldest(state);
        if (state->sure_from == TICK_FUTURE && at >= reader->track->extent.sure_from &&
            (forgets || (state->sure_samples += remembers) > cell->node->distance))
            state->sure_from = tick_add(tick_without_epsilon(at), 1);

        Scalar value = SCALAR_NULL;
        if (state->kept.count - state->first > cell->node->distance && !reader->value.is_null)
            value = cell->node->kind == FLOW_RATE
                        ? rate_between(cell, &state->kept.items[state->first], &LAST(state->kept))
                        : scalar_of_integer(state->kept.items[state->first].word);
        track_change(&cell->track, at, value);
    }
    follow_input(cell, state->sure_from);
}

static inline void count_sample(const FlowCell *cell, const TrackEntry *entry, int times)
{
    FunctionState *state = cell->own;
    const Aggregate aggregate = cell->node->aggregate;
    if (!entry->is_sample)
        return;
    if (aggregate != AGGREGATE_MIN && aggregate != AGGREGATE_MAX)
        aggregate_add_to_sum(aggregate, cell, &state->sum, entry->word, times);
    else if (times < 0) {
        if (state->first < state->kept.count && state->kept.items[state->first].at == entry->at)
            forget_oldest(state);
    } else {
        while (state->kept.count > state->first &&
               !aggregate_prefers(aggregate, cell, LAST(state->kept).word, entry->word))
            state->kept.count--;
        PUSH(state->kept) = (Remembered){entry->at, entry->word};
    }
}

static inline Scalar window_value(const FlowCell *cell, Scalar at_start)
{
    FunctionState *state = cell->own;
    const Aggregate aggregate = cell->node->aggregate;
    if (aggregate != AGGREGATE_MIN && aggregate != AGGREGATE_MAX)
        return aggregate_of_sum(aggregate, cell, &state->sum);
    if (cell->inputs[0]->node->is_discrete)
        at_start = SCALAR_NULL;
    if (state->first == state->kept.count)
        return at_start;
    const int64_t sample = state->kept.items[state->first].word;
    return !at_start.is_null && aggregate_prefers(aggregate, cell, at_start.word, sample)
               ? at_start
               : scalar_of_integer(sample);
}

/*
 * A window has the same input twice: one reader for the samples that enter, and one for those that
 * leave. The second therefore has the value that is in force at the window's start.
 */
void window_run(FlowCell *cell)
{
    const Tick frontier = input_frontier(cell);
    const Duration length = cell->node->distance;
    TrackReader *entering = &cell->readers[0];
    TrackReader *leaving = &cell->readers[1];
    for (Tick at;
         (at = min64(reader_peek(entering), tick_add(reader_peek(leaving), length))) < frontier;) {
        while (reader_peek(entering) == at)
            count_sample(cell, reader_take(entering), 1);
        while (tick_add(reader_peek(leaving), length) == at)
            count_sample(cell, reader_take(leaving), -1);
        track_change(&cell->track, at, window_value(cell, leaving->value));
    }
    follow_input_by_distance(cell);
}

void function_code(ShapeCodec *shapes, FlowCell *cell)
{
    FunctionState *state = cell->own;
    const int count = codec_count(shapes->codec, state->kept.count - state->first);
    RESERVE(state->kept, state->first + count);
    state->kept.count = state->first + count;
    for (int i = state->first; i < state->kept.count; i++) {
        Remembered *kept = &state->kept.items[i];
        Remembered was = shapes->codec->output ? *kept : (Remembered){0};
        kept->at = shape_code_time(shapes, was.at);
        kept->word =
            shape_code_scalar(shapes, cell_kind(cell->inputs[0]), scalar_of_integer(was.word)).word;
    }
    exact_sum_code(shapes->codec, &state->sum);
}
