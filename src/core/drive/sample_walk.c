#include "core/drive/sample_walk.h"

Extent walk_entries(BatchProducer *batch, int process, EntryUser use, void *context)
{
    Flow *flow = batch->flow;
    TrackReader reader = {flow_track(flow, process), 0, SCALAR_NULL};
    const Extent *extent = &reader.track->extent;
    flow_set_end(flow, batch->end.as_of, batch->end.now != MOMENT_FUTURE);
    flow_start(flow, 0, SLOT_BIT(process));
    do {
        flow_step(flow);
        while (reader_peek(&reader) < extent->frontier) {
            const TrackEntry *entry = reader_take(&reader);
            /* A window goes on after the end of the log, where no formula does. */
            if (use && !(flow->scope.log_ends && entry->is_sample && entry->at > extent->last))
                use(context, entry);
        }
        reader_keep_place(&reader);
    } while (!extent->is_finished);
    return *extent;
}

static bool has_gathered_all(const Flow *flow)
{
    FOR_EACH (cell, flow->active)
        if ((*cell)->node->kind == FLOW_GROUP && !(*cell)->track.extent.is_finished)
            return false;
    return true;
}

void walk_gathered(BatchProducer *batch)
{
    flow_set_end(batch->flow, batch->end.as_of, batch->end.now != MOMENT_FUTURE);
    flow_start(batch->flow, 0, 0);
    while (!has_gathered_all(batch->flow))
        flow_step(batch->flow);
}
