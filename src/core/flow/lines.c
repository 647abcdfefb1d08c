#include "core/flow/lines.h"

typedef struct Line {
    bool is_joined; /* The last entry leads up to the next one. */
} Line;

void line_start(FlowCell *cell)
{
    Line *line = cell->own = cell->own ? cell->own : NEW(Line);
    line->is_joined = false;
}

/* Takes the entries at the reader's next tick. Returns the last, which gives the state. */
static const TrackEntry *take_state(TrackReader *reader)
{
    const Tick at = reader_peek(reader);
    const TrackEntry *state;
    do
        state = reader_take(reader);
    while (reader_peek(reader) == at);
    return state;
}

static double slope_between(const FlowCell *cell, const TrackEntry *from, const TrackEntry *to)
{
    const double rise =
        cell->inputs[0]->node->kind == FLOW_RISE
            ? word_as_number(to->word)
            : cell_subtract(cell, word_as_number(to->word), word_as_number(from->word));
    const Duration length = ticks_apart(from->at, to->at);
    return length == UNBOUNDED ? NAN : rise / seconds_of(length);
}

/* A rise that was spread over the time before it is no sample of its own. */
static void put_entries(FlowCell *cell, const TrackEntry *state, double slope)
{
    Line *line = cell->own;
    const bool was_spread = line->is_joined && cell->inputs[0]->node->kind == FLOW_RISE;
    const Motion motion = {.slope = isfinite(slope) ? slope : 0};
    for (const TrackEntry *taken = NULL; taken != state;) {
        TrackEntry entry = *(taken = reader_take(&cell->readers[0]));
        entry.is_sample &= !was_spread;
        entry.is_jump = !line->is_joined;
        track_add_curve(&cell->track, entry, &motion);
    }
    line->is_joined = isfinite(slope);
}

/* A sample waits for the next entry, which decides its slope. At the end it holds. */
void line_run(FlowCell *cell)
{
    Extent extent = cell->inputs[0]->track.extent;
    const bool holds_last = extent.is_finished && !cell->scope->shows_only_certain;
    while (reader_peek(&cell->readers[0]) < extent.frontier) {
        TrackReader ahead = cell->readers[0];
        const TrackEntry *state = take_state(&ahead);
        const TrackEntry *next = reader_peek(&ahead) < extent.frontier ? take_state(&ahead) : NULL;
        if (!state->is_null && !next && !holds_last) {
            extent.frontier = tick_without_epsilon(state->at);
            break;
        }
        put_entries(cell, state,
                    state->is_null || !next || next->is_null ? NAN
                                                             : slope_between(cell, state, next));
    }
    cell->track.extent = extent;
}

void line_code(ShapeCodec *shapes, FlowCell *cell)
{
    Line *line = cell->own;
    line->is_joined = codec_flag(shapes->codec, line->is_joined);
}

void hold_start(FlowCell *cell)
{
    Tick *sure_from = cell->own = cell->own ? cell->own : NEW(Tick);
    *sure_from = cell_first_certainty(cell);
}

/* It also reads the value when that jumps, as it does to and from NULL. */
void hold_run(FlowCell *cell)
{
    const Extent extent = cell_extent_within_log(cell);
    Tick *sure_from = cell->own;
    for (Tick at; (at = cell_next_entry(cell)) < extent.frontier;) {
        const InputNews news = cell_take_tick(cell, at);
        if (!news.is_sampled && !news.has_jumped)
            continue;
        const TrackSegment segment = reader_segment(&cell->readers[0]);
        track_change(&cell->track, at, segment_value_at(&segment, at));
        if (*sure_from == TICK_FUTURE && at >= extent.sure_from)
            *sure_from = tick_add(tick_without_epsilon(at), 1);
    }
    cell->track.extent = extent;
    cell->track.extent.sure_from = *sure_from;
}
