#include "core/flow/old_counters.h"

#include "core/flow/counter.h"
#include "core/flow/draft.h"

static void visit_increases(Flow *flow, void (*visit)(FlowCell *steps, int input))
{
    FOR_EACH (cell, flow->active)
        for (int input = 0; input < (*cell)->node->inputs.count; input++)
            if ((*cell)->inputs[input]->node->kind == FLOW_RISE)
                visit(*cell, input);
}

static void bypass(FlowCell *steps, int input)
{
    steps->readers[input].track = &steps->inputs[input]->inputs[0]->track;
}

void old_counters_bypass(Flow *flow)
{
    visit_increases(flow, bypass);
}

static void move_reader(TrackReader *reader, FlowCell *rises)
{
    const bool is_in_use = reader->next != INT64_MAX;
    const Tick next = is_in_use ? reader_peek(reader) : TICK_PAST;
    *reader = (TrackReader){&rises->track, is_in_use ? 0 : INT64_MAX, SCALAR_NULL};
    reader_skip_to(reader, next);
}

static void convert(FlowCell *cell, int input)
{
    FlowCell *rises = cell->inputs[input];
    Steps *steps = cell->own;
    TrackReader *earliest = &rises->readers[0];
    Scalar previous = cell->readers[input].value;
    *earliest = cell->readers[input];
    earliest->next = min64(earliest->next, track_end(earliest->track));
    FOR_EACH (draft, steps->drafts) {
        const Accumulator *accumulator = draft->accumulators ? &draft->accumulators[input] : NULL;
        if (accumulator && accumulator->reader.next <= earliest->next) {
            *earliest = accumulator->reader;
            previous = earliest->value.is_null ? accumulator->summary.found : earliest->value;
        }
    }
    if (!previous.is_null)
        rise_to(rises, word_as_number(previous.word));
    track_change(&rises->track, TICK_PAST, (Scalar){0, earliest->value.is_null});
    rises->track.keep_from = 0;
    rise_run(rises);

    move_reader(&cell->readers[input], rises);
    FOR_EACH (draft, steps->drafts) {
        if (!draft->accumulators)
            continue;
        move_reader(&draft->accumulators[input].reader, rises);
    }
}

void old_counters_convert(Flow *flow)
{
    visit_increases(flow, convert);
}
