#include "core/flow/flow_state.h"

#include "core/flow/draft.h"
#include "core/flow/formulas.h"
#include "core/flow/functions.h"
#include "core/flow/sources.h"

void flow_code_process(ShapeCodec *shapes, const Flow *flow, const Lane *lanes, int process)
{
    const FlowPlan *plan = flow && process >= 0 ? flow->scope.plan : NULL;
    shapes->process = process;
    shapes->has_text_ids = process >= 0 && lanes[process].ids.compare;
    shapes->has_values = plan && plan->pattern->processes.items[process].is_signal;
    if (shapes->has_values)
        shapes->values = plan->nodes.items[plan->state_of[process]].values;
}

static void code_track(ShapeCodec *shapes, FlowCell *cell)
{
    Codec *codec = shapes->codec;
    Track *track = &cell->track;
    Extent *extent = &track->extent;
    const int first = codec->output ? (int)(track_first_needed(track) - track->dropped) : 0;
    const int count = codec_count(codec, track->entries.count - first);
    RESERVE(track->entries, first + count);
    track->entries.count = first + count;
    for (TrackEntry *entry = track->entries.items + first; entry <= &LAST(track->entries);
         entry++) {
        const TrackEntry was = codec->output ? *entry : (TrackEntry){0};
        const Tick at = shape_code_time(shapes, was.at);
        Scalar value = shape_code_scalar(shapes, cell_kind(cell), (Scalar){was.word, was.is_null});
        *entry = (TrackEntry){at, value.word, value.is_null, codec_flag(codec, was.is_sample)};
    }
    if (!codec->output)
        track->keep_from = 0;
    track->latest = shape_code_scalar(shapes, cell_kind(cell), track->latest);
    extent->frontier = shape_code_time(shapes, extent->frontier);
    extent->stop = shape_code_time(shapes, extent->stop);
    extent->first = shape_code_time(shapes, extent->first);
    if (!shapes->is_digest)
        extent->last = shape_code_time(shapes, extent->last);
    cell->has_begun = codec_flag(codec, cell->has_begun);
}

static ScalarKind kind_of_aggregate(const FlowCell *steps, int input)
{
    const Aggregate aggregate = steps->node->inputs.items[input].aggregate;
    return aggregate == AGGREGATE_AT_START || aggregate == AGGREGATE_AT_END
               ? cell_kind(steps->inputs[input])
               : SCALAR_NUMBER;
}

static void code_payload(ShapeCodec *shapes, const FlowCell *steps, Scalar *payload)
{
    payload[PAYLOAD_VALUE] = shape_code_scalar(
        shapes, shapes->has_values ? shapes->values : SCALAR_INTEGER, payload[PAYLOAD_VALUE]);
    for (int input = STEPS_AGGREGATES; input < steps->node->inputs.count; input++)
        payload[PAYLOAD_OF_INPUT(input)] = shape_code_scalar(
            shapes, kind_of_aggregate(steps, input), payload[PAYLOAD_OF_INPUT(input)]);
}

static void code_accumulator(ShapeCodec *shapes, FlowCell *steps, int input,
                             Accumulator *accumulator)
{
    Codec *codec = shapes->codec;
    accumulator->aggregate = steps->node->inputs.items[input].aggregate;
    accumulator->reader.track = &steps->inputs[input]->track;
    reader_code(shapes, steps->inputs[input], &accumulator->reader);
    accumulator->since = shape_code_time(shapes, accumulator->since);
    accumulator->found =
        shape_code_scalar(shapes, kind_of_aggregate(steps, input), accumulator->found);
    accumulator->has_state = codec_flag(codec, accumulator->has_state);
    accumulator->total =
        word_as_number(codec_number(codec, scalar_of_number(accumulator->total).word));
    accumulator->covered = codec_signed(codec, accumulator->covered);
    exact_sum_code(codec, &accumulator->sum);
}

static void code_draft(ShapeCodec *shapes, FlowCell *steps, Draft *draft)
{
    Codec *codec = shapes->codec;
    const FlowNode *node = steps->node;
    bool *flags[] = {&draft->is_pending, &draft->is_cut, &draft->is_final, &draft->is_cooled,
                     &draft->is_in_lane};
    for (int i = 0; i < LENGTH_OF(flags); i++)
        *flags[i] = codec_flag(codec, *flags[i]);
    draft->merged = codec_signed(codec, draft->merged);
    draft->fate = (Fate)codec_unsigned(codec, draft->fate);
    draft->bounds_in_track = (int)(codec_unsigned(codec, draft->bounds_in_track) % 3);
    shape_code_interval(shapes, &draft->uncut);
    /* Any other is made anew in each run. */
    if (draft->is_final)
        shape_code_interval(shapes, &draft->interval);

    if (codec_flag(codec, draft->payload != NULL)) {
        if (!draft->payload)
            draft->payload = NEW_ARRAY(Scalar, flow_node_payload_width(node));
        code_payload(shapes, steps, draft->payload);
    }
    if (!codec_flag(codec, draft->accumulators != NULL))
        return;
    if (!draft->accumulators)
        draft->accumulators = NEW_ARRAY(Accumulator, node->inputs.count);
    for (int input = STEPS_AGGREGATES; input < node->inputs.count; input++)
        if (node->inputs.items[input].use != USE_EXTENT)
            code_accumulator(shapes, steps, input, &draft->accumulators[input]);
}

static void code_steps(ShapeCodec *shapes, FlowCell *cell)
{
    Codec *codec = shapes->codec;
    Steps *steps = cell->own;
    CODEC_VECTOR(codec, steps->drafts);
    FOR_EACH (draft, steps->drafts)
        code_draft(shapes, cell, draft);
    steps->has_pending = codec_flag(codec, steps->has_pending);
    codec_require(!steps->has_pending || steps->drafts.count > 0);
    steps->active = codec_signed(codec, steps->active);
    CODEC_VECTOR(codec, steps->last_kept);
    FOR_EACH (span, steps->last_kept)
        codec_span(codec, span);
    if (shapes->is_digest)
        return;
    steps->first_start = shape_code_time(shapes, steps->first_start);
    steps->last_start = shape_code_time(shapes, steps->last_start);
    steps->last_end = shape_code_time(shapes, steps->last_end);
}

void flow_code(ShapeCodec *shapes, Flow *flow)
{
    codec_require(codec_unsigned(shapes->codec, flow->active.count) ==
                  (uint64_t)flow->active.count);
    FOR_EACH (each, flow->active) {
        FlowCell *cell = *each;
        const FlowNode *node = cell->node;
        ASSERT(!cell->track.extent.is_finished);
        host_check_interrupts();
        flow_code_process(shapes, flow, flow->lanes, node->process);
        code_track(shapes, cell);
        for (int i = 0; i < node->inputs.count; i++)
            if (node->inputs.items[i].use != USE_EXTENT)
                reader_code(shapes, cell->inputs[i], &cell->readers[i]);
        if (node->kind <= FLOW_ROWS)
            source_code(shapes, cell);
        else if (node->kind == FLOW_STEPS)
            code_steps(shapes, cell);
        else if (node->kind >= FLOW_AGO)
            function_code(shapes, cell);
        else if (node->kind != FLOW_CALENDAR)
            formula_code(shapes, cell);
    }
}

void flow_code_lane(ShapeCodec *shapes, const Flow *flow, Lane *lane)
{
    const bool is_reading = !shapes->codec->output;
    const bool has_values = shapes->has_values;
    const int count = codec_count(shapes->codec, lane->intervals.count);
    for (int i = 0; i < count; i++) {
        TimeInterval interval = is_reading ? (TimeInterval){0} : lane->intervals.items[i];
        Scalar payload[1 + MAX_AGGREGATES];
        ASSERT(!(interval.flags & INTERVAL_OPEN));
        shapes->has_values = has_values && lane->payload_width == 0;
        shape_code_interval(shapes, &interval);
        shapes->has_values = has_values;
        if (is_reading)
            memset(payload, 0, sizeof(Scalar) * lane->payload_width);
        else
            lane_read_payload(lane, &interval, payload);
        if (lane->payload_width > 0)
            code_payload(shapes, &flow->cells[flow->scope.plan->steps_of[shapes->process]],
                         payload);
        if (is_reading)
            lane_add(lane, &interval, payload);
    }
}
