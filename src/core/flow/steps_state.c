#include "core/flow/steps_state.h"

#include "core/flow/draft.h"
#include "core/flow/old_states.h"

static ScalarKind kind_of_aggregate(const FlowCell *steps, int input)
{
    const Aggregate aggregate = steps->node->inputs.items[input].aggregate;
    return (aggregate >= AGGREGATE_AT_START && aggregate <= AGGREGATE_AFTER_END) ||
                   aggregate == AGGREGATE_MIN || aggregate == AGGREGATE_MAX
               ? cell_kind(steps->inputs[input])
               : SCALAR_NUMBER;
}

void steps_code_payload(ShapeCodec *shapes, const FlowCell *steps, Scalar *payload)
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
    if (!shapes->codec->output)
        *accumulator = accumulator_start(&steps->node->inputs.items[input], steps->inputs[input],
                                         &steps->readers[input], TICK_PAST);
    reader_code(shapes, steps->inputs[input], &accumulator->reader);
    if (shapes->version < STATE_WITH_RISES)
        old_accumulator_read(shapes, accumulator, kind_of_aggregate(steps, input));
    else
        accumulator_code(shapes, accumulator);
}

static void code_draft(ShapeCodec *shapes, FlowCell *steps, Draft *draft)
{
    Codec *codec = shapes->codec;
    const FlowNode *node = steps->node;
    bool *flags[] = {&draft->is_pending, &draft->is_cut, &draft->is_final, &draft->is_cooled,
                     &draft->is_in_lane};
    for (int i = 0; i < LENGTH_OF(flags); i++)
        *flags[i] = codec_flag(codec, *flags[i]);
    if (shapes->version >= STATE_WITH_RISES)
        draft->is_surely_kept = codec_flag(codec, draft->is_surely_kept);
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
        steps_code_payload(shapes, steps, draft->payload);
    }
    if (!codec_flag(codec, draft->accumulators != NULL))
        return;
    if (!draft->accumulators)
        draft->accumulators = NEW_ARRAY(Accumulator, node->inputs.count);
    for (int input = STEPS_AGGREGATES; input < node->inputs.count; input++)
        if (node->inputs.items[input].use != USE_EXTENT)
            code_accumulator(shapes, steps, input, &draft->accumulators[input]);
}

void steps_code(ShapeCodec *shapes, FlowCell *cell)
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
