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

static void run_ago(FlowCell *cell, Tick frontier)
{
    TrackReader *reader = &cell->readers[0];
    for (Tick at; (at = tick_add(reader_peek(reader), cell->node->distance)) < frontier;) {
        reader_take(reader);
        track_change(&cell->track, at, reader->value);
    }
}

static Scalar rate_between(const Remembered *before, const Remembered *latest)
{
    double seconds = seconds_of(ticks_apart(before->at, latest->at));
    return seconds == 0
               ? SCALAR_NULL
               : scalar_of_number((word_as_number(latest->word) - word_as_number(before->word)) /
                                  seconds);
}

static void run_prev(FlowCell *cell, Tick frontier)
{
    FunctionState *state = cell->own;
    TrackReader *reader = &cell->readers[0];
    for (Tick at; (at = reader_peek(reader)) < frontier;) {
        bool is_sampled = reader_take_tick(reader, at);
        if (reader->value.is_null)
            state->kept.count = state->first = 0;
        else if (is_sampled)
            PUSH(state->kept) = (Remembered){at, reader->value.word};
        if (state->kept.count - state->first > cell->node->distance + 1)
            forget_oldest(state);
        if (state->sure_from == TICK_FUTURE && at >= reader->track->extent.sure_from &&
            (reader->value.is_null || (state->sure_samples += is_sampled) > cell->node->distance))
            state->sure_from = tick_add(tick_without_epsilon(at), 1);

        Scalar value = SCALAR_NULL;
        if (state->kept.count - state->first > cell->node->distance)
            value = cell->node->kind == FLOW_RATE
                        ? rate_between(&state->kept.items[state->first], &LAST(state->kept))
                        : scalar_of_integer(state->kept.items[state->first].word);
        track_change(&cell->track, at, value);
    }
}

static inline void count_sample(FunctionState *state, Aggregate aggregate, const TrackEntry *entry,
                                int times)
{
    const double number = word_as_number(entry->word);
    if (!entry->is_sample)
        return;
    if (aggregate == AGGREGATE_COUNT)
        state->sum.count += times;
    else if (aggregate != AGGREGATE_MIN && aggregate != AGGREGATE_MAX)
        exact_sum_add(&state->sum, number, times, aggregate == AGGREGATE_STDDEV);
    else if (times < 0) {
        if (state->first < state->kept.count && state->kept.items[state->first].at == entry->at)
            forget_oldest(state);
    } else {
        while (state->kept.count > state->first &&
               (aggregate == AGGREGATE_MIN ? word_as_number(LAST(state->kept).word) >= number
                                           : word_as_number(LAST(state->kept).word) <= number))
            state->kept.count--;
        PUSH(state->kept) = (Remembered){entry->at, entry->word};
    }
}

static inline Scalar window_value(FunctionState *state, Aggregate aggregate)
{
    if (aggregate == AGGREGATE_MIN || aggregate == AGGREGATE_MAX)
        return state->first < state->kept.count
                   ? scalar_of_integer(state->kept.items[state->first].word)
                   : SCALAR_NULL;
    return aggregate_of_sum(aggregate, &state->sum);
}

/* It has the same input twice: one reader for the samples that enter, and one for those that leave.
 */
static void run_window(FlowCell *cell, Tick frontier)
{
    const Aggregate aggregate = cell->node->aggregate;
    const Duration length = cell->node->distance;
    TrackReader *entering = &cell->readers[0];
    TrackReader *leaving = &cell->readers[1];
    for (Tick at;
         (at = min64(reader_peek(entering), tick_add(reader_peek(leaving), length))) < frontier;) {
        while (reader_peek(entering) == at)
            count_sample(cell->own, aggregate, reader_take(entering), 1);
        while (tick_add(reader_peek(leaving), length) == at)
            count_sample(cell->own, aggregate, reader_take(leaving), -1);
        track_change(&cell->track, at, window_value(cell->own, aggregate));
    }
}

void function_run(FlowCell *cell)
{
    const Extent *extent = &cell->inputs[0]->track.extent;
    if (cell->node->kind == FLOW_AGO)
        run_ago(cell, extent->frontier);
    else if (cell->node->kind == FLOW_WINDOW)
        run_window(cell, extent->frontier);
    else
        run_prev(cell, extent->frontier);
    cell->track.extent = *extent;
    cell->track.extent.sure_from = cell->node->kind == FLOW_AGO || cell->node->kind == FLOW_WINDOW
                                       ? tick_add(extent->sure_from, cell->node->distance)
                                       : ((FunctionState *)cell->own)->sure_from;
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
