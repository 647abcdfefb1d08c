#include "core/flow/flow_state.h"

#include "core/flow/cell_types.h"
#include "core/flow/old_counters.h"
#include "core/flow/old_states.h"
#include "core/flow/steps_state.h"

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
    if (track->has_slopes) {
        RESERVE(track->motions, first + count);
        track->motions.count = first + count;
    }
    for (int i = first; i < first + count; i++)
        entry_code(shapes, cell_kind(cell), &track->entries.items[i],
                   track->has_slopes ? &track->motions.items[i] : NULL);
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

static void code_cell(ShapeCodec *shapes, FlowCell *cell)
{
    const FlowNode *node = cell->node;
    code_track(shapes, cell);
    for (int i = 0; i < node->inputs.count; i++)
        if (node->inputs.items[i].use != USE_EXTENT)
            reader_code(shapes, cell->inputs[i], &cell->readers[i]);
    if (shapes->version < STATE_WITH_RISES && node->kind > FLOW_STEPS)
        old_function_read(shapes, cell);
    else if (cell_type(cell)->code)
        cell_type(cell)->code(shapes, cell);
}

void flow_code(ShapeCodec *shapes, Flow *flow)
{
    const bool lacks_rises = shapes->version < STATE_WITH_RISES;
    uint64_t count = 0;
    FOR_EACH (cell, flow->active)
        count += !(lacks_rises && (*cell)->node->kind == FLOW_RISE);
    codec_require(codec_unsigned(shapes->codec, count) == count);
    if (lacks_rises)
        old_counters_bypass(flow);
    FOR_EACH (cell, flow->active) {
        host_check_interrupts();
        flow_code_process(shapes, flow, flow->lanes, (*cell)->node->process);
        if (!(lacks_rises && (*cell)->node->kind == FLOW_RISE))
            code_cell(shapes, *cell);
    }
    if (lacks_rises)
        old_counters_convert(flow);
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
            steps_code_payload(shapes, &flow->cells[flow->scope.plan->steps_of[shapes->process]],
                               payload);
        if (is_reading)
            lane_add(lane, &interval, payload);
    }
}
