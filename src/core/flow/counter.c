#include "core/flow/counter.h"

/* A fall by up to a tenth is jitter. A counter that rises by less at a time can drop out. */
#define TENTHS 10

typedef struct Counter {
    Scalar previous;     /* NULL before the first sample */
    Scalar before_zeros; /* NULL unless the latest samples are zeros that can be a dropout */
    double last_rise;    /* the last positive one, or 0 */
    /* For a flow with a cut: which of these the rows before it can no longer change. */
    bool knows_previous;
    Tick sure_from;
} Counter;

void rise_start(FlowCell *cell)
{
    Counter *counter = cell->own = cell->own ? cell->own : NEW(Counter);
    *counter = (Counter){.previous = SCALAR_NULL,
                         .before_zeros = SCALAR_NULL,
                         .sure_from = cell_first_certainty(cell)};
}

static bool is_within_jitter(const FlowCell *cell, double sample, double before)
{
    return sample >= before ||
           word_as_number(cell_round(cell, scalar_of_number(sample * TENTHS)).word) >=
               word_as_number(cell_round(cell, scalar_of_number(before * (TENTHS - 1))).word);
}

static double rise_from(const FlowCell *cell, const Counter *counter, double sample)
{
    const double wrap = cell->node->wrap;
    const double previous = word_as_number(counter->previous.word);
    const double before_zeros = word_as_number(counter->before_zeros.word);
    if (counter->previous.is_null || sample == previous)
        return 0;
    if (!counter->before_zeros.is_null && is_within_jitter(cell, sample, before_zeros))
        return sample == before_zeros ? 0 : cell_subtract(cell, sample, before_zeros);
    const double change = cell_subtract(cell, sample, previous);
    if (is_within_jitter(cell, sample, previous))
        return change;
    return wrap > 0 && -change > wrap / 2 ? cell_subtract(cell, change, -wrap) : sample;
}

double rise_to(FlowCell *cell, double sample)
{
    Counter *counter = cell->own;
    const double rise = rise_from(cell, counter, sample);
    const double previous = word_as_number(counter->previous.word);
    if (sample != 0)
        counter->before_zeros = SCALAR_NULL;
    else if (!counter->previous.is_null && previous > 0 && cell->node->wrap == 0 &&
             counter->last_rise < previous / TENTHS)
        counter->before_zeros = counter->previous;
    if (rise > 0)
        counter->last_rise = rise;
    counter->previous = scalar_of_number(sample);
    return rise;
}

/* After a cut, the state is known from the first positive rise that follows a sample other than 0.
 */
static void look_for_certainty(const FlowCell *cell, Tick at, double sample, double rise)
{
    Counter *counter = cell->own;
    if (counter->sure_from != TICK_FUTURE || at < cell->inputs[0]->track.extent.sure_from)
        return;
    if (cell->node->wrap > 0 || (counter->knows_previous && rise > 0))
        counter->sure_from = tick_add(tick_without_epsilon(at), 1);
    counter->knows_previous = sample != 0;
}

/* Each sample of the track is a rise. Its state says only whether the counter is NULL. */
void rise_run(FlowCell *cell)
{
    const Extent *extent = &cell->inputs[0]->track.extent;
    TrackReader *reader = &cell->readers[0];
    for (Tick at; (at = reader_peek(reader)) < extent->frontier;) {
        const bool is_sampled = reader_take_tick(reader, at) && !reader->value.is_null;
        const double sample = word_as_number(reader->value.word);
        const double rise = is_sampled ? rise_to(cell, sample) : 0;
        if (rise != 0 || (is_sampled && cell->node->is_spread) ||
            reader->value.is_null != cell->track.latest.is_null)
            track_add(&cell->track, at,
                      reader->value.is_null ? SCALAR_NULL : scalar_of_number(rise), rise != 0);
        if (is_sampled)
            look_for_certainty(cell, at, sample, rise);
    }
    cell->track.extent = *extent;
    cell->track.extent.sure_from = ((Counter *)cell->own)->sure_from;
}

void rise_code(ShapeCodec *shapes, FlowCell *cell)
{
    Counter *counter = cell->own;
    counter->previous = shape_code_scalar(shapes, SCALAR_NUMBER, counter->previous);
    counter->before_zeros = shape_code_scalar(shapes, SCALAR_NUMBER, counter->before_zeros);
    counter->last_rise = codec_double(shapes->codec, counter->last_rise);
}
