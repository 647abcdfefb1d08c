#include "core/flow/functions.h"

typedef struct Remembered {
    Tick at;
    int64_t word;
} Remembered;

typedef struct FunctionState {
    VECTOR(Remembered) kept; /* From `first` on, these are the last values in force. */
    int first;
    int sure_samples;
    Tick sure_from;
} FunctionState;

void function_start(FlowCell *cell)
{
    FunctionState *state = cell->own = cell->own ? cell->own : NEW(FunctionState);
    state->kept.count = state->first = 0;
    state->sure_samples = 0;
    state->sure_from = cell_first_certainty(cell);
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

/* It remembers what it was at the last sample. Like prev, it forgets that at a NULL. */
void ewma_run(FlowCell *cell)
{
    const Tick frontier = input_frontier(cell);
    const double length = seconds_of(cell->node->distance);
    FunctionState *state = cell->own;
    TrackReader *reader = &cell->readers[0];
    for (Tick at; (at = reader_peek(reader)) < frontier;) {
        const bool is_sampled = reader_take_tick(reader, at) && !reader->value.is_null;
        if (reader->value.is_null && !cell->inputs[0]->node->is_discrete) {
            state->kept.count = 0;
            track_change(&cell->track, at, SCALAR_NULL);
        }
        if (!is_sampled)
            continue;
        double number = word_as_number(reader->value.word);
        if (state->kept.count > 0) {
            const Remembered *before = &state->kept.items[0];
            const double gap = word_as_number(before->word) - number;
            number +=
                isfinite(gap) ? gap * exp(-seconds_of(ticks_apart(before->at, at)) / length) : 0;
        }
        state->kept.count = 0;
        PUSH(state->kept) = (Remembered){at, scalar_of_number(number).word};
        track_change(&cell->track, at, cell_round(cell, scalar_of_number(number)));
    }
    follow_input(cell, state->sure_from);
}

/* Its track has an entry wherever the process begins or ceases to be true, or to be NULL. */
void elapsed_run(FlowCell *cell)
{
    const Extent *extent = &cell->inputs[0]->track.extent;
    FunctionState *state = cell->own;
    TrackReader *reader = &cell->readers[0];
    for (;;) {
        const Tick at = reader_peek(reader);
        const Scalar before = reader->value;
        if (state->sure_from == TICK_FUTURE && !scalar_is_true(before) &&
            min64(at, extent->frontier) > extent->sure_from)
            state->sure_from = extent->sure_from;
        if (at >= extent->frontier)
            break;
        reader_take_tick(reader, at);
        const bool holds = scalar_is_true(reader->value);
        if (state->sure_from == TICK_FUTURE && !holds && at >= extent->sure_from)
            state->sure_from = tick_add(tick_without_epsilon(at), 1);
        if (holds != scalar_is_true(before) || reader->value.is_null != before.is_null)
            track_add_curve(&cell->track,
                            (TrackEntry){.at = at,
                                         .is_null = reader->value.is_null,
                                         .is_jump = !holds || before.is_null},
                            &(Motion){.slope = holds && at != TICK_PAST});
    }
    follow_input(cell, state->sure_from);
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
}
