#include "core/flow/running.h"

#include "core/flow/window_output.h"

void running_start(FlowCell *cell)
{
    const FlowNode *node = cell->node;
    Running *running = cell->own;
    if (!running) {
        running = cell->own = NEW(Running);
        running->accumulator.summary = running->carried.accumulator.summary =
            summary_new(node->aggregate, node->fraction, cell->inputs[RUNNING_VALUES]);
    }
    accumulator_restart(&running->accumulator, TICK_PAST);
    accumulator_restart(&running->carried.accumulator, TICK_PAST);
    running->carried.at = TICK_FUTURE;
    running->has_begun = false;
    running->sure_from = cell_first_certainty(cell);
    put_first_aggregate(cell);
}

/* A process resets at each of its starts, and anything else at each change. */
static bool takes_reset(FlowCell *cell, const Extent *extent, Tick at)
{
    const FlowCell *input = cell->inputs[RUNNING_RESETS];
    TrackReader *reader = &cell->readers[RUNNING_RESETS];
    const Scalar before = reader->value;
    if (reader_peek(reader) != at)
        return false;
    const bool starts = reader_take_tick(reader, at);
    if (input->node->kind == FLOW_STEPS)
        return starts;
    if (input->node->kind == FLOW_CALENDAR && cell_is_after_log(cell, extent, at))
        return false;
    return before.is_null != reader->value.is_null ||
           (!before.is_null && cell_compare(input, before.word, reader->value.word) != 0);
}

static void put_aggregate(FlowCell *cell, Tick at, bool is_reset)
{
    Accumulator *accumulator = &((Running *)cell->own)->accumulator;
    const int64_t samples = accumulator->summary.sum.count;
    const Scalar value = accumulator_reach(accumulator, moment_add(at, 1));
    if (cell->node->has_slope) {
        const TrackSegment joining = reader_segment(&accumulator->reader);
        const bool is_jump = is_reset || accumulator->summary.sum.count != samples;
        put_moving_aggregate(cell, &accumulator->summary,
                             (TrackEntry){at, value.word, value.is_null, .is_jump = is_jump},
                             &joining, NULL);
    } else
        track_change(&cell->track, at, value);
}

/* The rows that are gone also gave the values in force. Returns false if a reset has come since. */
static bool take_carried_total(FlowCell *cell)
{
    Running *running = cell->own;
    CarriedTotal *carried = &running->carried;
    const Accumulator own = running->accumulator;
    Scalar *reset_by = &cell->readers[RUNNING_RESETS].value;
    carried->at = TICK_FUTURE;
    if (cell->inputs[RUNNING_RESETS]->node->kind != FLOW_STEPS && !reset_by->is_null &&
        reset_by->word != carried->reset_by.word)
        return false;
    if (reset_by->is_null)
        *reset_by = carried->reset_by;
    running->accumulator = carried->accumulator;
    if (!own.reader.value.is_null || own.reader.track->has_slopes)
        running->accumulator.reader.value = own.reader.value;
    running->accumulator.reader.track = own.reader.track;
    running->accumulator.reader.next = own.reader.next;
    carried->accumulator = own;
    return running->has_begun = true;
}

/* It reads its values through the accumulator's reader, which it borrows for each run. */
void running_run(FlowCell *cell)
{
    const Extent extent = cell_extent_within_log(cell);
    Running *running = cell->own;
    Accumulator *accumulator = &running->accumulator;
    accumulator->reader = cell->readers[RUNNING_VALUES];
    for (;;) {
        const Tick at = min64(
            min64(reader_peek(&accumulator->reader), reader_peek(&cell->readers[RUNNING_RESETS])),
            min64(running->carried.at, running->has_begun ? TICK_FUTURE : extent.first));
        if (at >= extent.frontier)
            break;
        const bool is_carried = at == running->carried.at && take_carried_total(cell);
        const bool is_reset = takes_reset(cell, &extent, at);
        const bool begins = !running->has_begun && at >= extent.first;
        running->has_begun |= begins;
        if (is_reset && running->sure_from == TICK_FUTURE && at > extent.sure_from)
            running->sure_from = tick_add(tick_without_epsilon(at), 1);
        if (is_reset || begins)
            accumulator_restart(accumulator, at);
        if (!running->has_begun)
            reader_take_tick(&accumulator->reader, at);
        else if (is_reset || begins || is_carried || reader_peek(&accumulator->reader) == at)
            put_aggregate(cell, at, is_reset || begins || is_carried);
    }
    cell->readers[RUNNING_VALUES] = accumulator->reader;
    cell->track.extent = extent;
    cell->track.extent.sure_from = running->sure_from;
}

void running_code(ShapeCodec *shapes, FlowCell *cell)
{
    Running *running = cell->own;
    running->has_begun = codec_flag(shapes->codec, running->has_begun);
    accumulator_code(shapes, &running->accumulator);
    CarriedTotal *carried = &running->carried;
    carried->at = shape_code_time(shapes, carried->at);
    if (carried->at == TICK_FUTURE)
        return;
    accumulator_code(shapes, &carried->accumulator);
    carried->accumulator.reader.value =
        shape_code_scalar(shapes, SCALAR_NUMBER, carried->accumulator.reader.value);
    carried->reset_by = shape_code_scalar(shapes, SCALAR_NUMBER, carried->reset_by);
}

void running_carry_over(FlowCell *cell, FlowCell *old)
{
    CarriedTotal *carried = &((Running *)cell->own)->carried;
    Running *was = old->own;
    const Tick at = old->track.extent.frontier;
    Bytes bytes = {0};
    /* The two flows number their texts differently. */
    if (!was->has_begun || cell_kind(old->inputs[RUNNING_VALUES]) == SCALAR_TEXT)
        return;
    was->accumulator.reader = old->readers[RUNNING_VALUES];
    accumulator_reach(&was->accumulator, at);
    Codec codec = codec_writer(&bytes);
    accumulator_code(&(ShapeCodec){.codec = &codec}, &was->accumulator);
    codec = codec_reader(bytes.items, bytes.count);
    accumulator_code(&(ShapeCodec){.codec = &codec}, &carried->accumulator);
    host_free(bytes.items);
    carried->at = at;
    carried->accumulator.reader.value = was->accumulator.reader.value;
    carried->reset_by = old->readers[RUNNING_RESETS].value;
}
