#include "core/flow/groups.h"

/* The cell keeps the track's own memory while the track has borrowed entries. */
static void stop_borrowing(FlowCell *cell)
{
    Track *track = &cell->track;
    TrackEntries own = *(TrackEntries *)cell->own;
    own.count = 0;
    FOR_EACH (entry, track->entries)
        PUSH(own) = *entry;
    track->entries = own;
    track->lender = NULL;
}

void group_start(FlowCell *cell)
{
    if (!cell->own)
        cell->own = NEW(TrackEntries);
    if (cell->track.lender)
        stop_borrowing(cell);
}

/* A signal has far more entries than any key, so a track copies them only if it has others. */
static void take_entries(FlowCell *cell, const GroupSignal *signal, int first, int end)
{
    Track *track = &cell->track;
    TrackEntry *taken = signal->entries.items + first;
    if (track->lender && track->entries.items + track->entries.count != taken)
        stop_borrowing(cell);
    if (!track->lender && track->entries.count == 0) {
        *(TrackEntries *)cell->own = track->entries;
        track->entries.items = taken;
        track->lender = signal;
    }
    if (track->lender)
        track->entries.capacity = track->entries.count += end - first;
    else
        for (int i = 0; i < end - first; i++)
            PUSH(track->entries) = taken[i];
    track->latest = (Scalar){LAST(track->entries).word, LAST(track->entries).is_null};
    track->extent.first = min64(track->extent.first, taken->at);
}

void group_run(FlowCell *cell)
{
    const FlowScope *scope = cell->scope;
    const GroupHost *host = &scope->groups;
    const Extent *own = &cell->inputs[0]->track.extent;
    Extent *extent = &cell->track.extent;
    Gathering *gathering = host->gathering(host->context, cell);
    extent->sure_from = TICK_PAST;
    if (gathering) {
        gathering_take(gathering, cell);
        extent->frontier = max64(extent->frontier, own->frontier);
        extent->is_finished = own->is_finished;
        return;
    }
    const GroupSignal *signal = host->signal(host->context, cell, extent->frontier);
    Tick limit = scope->log_ends ? TICK_FUTURE : tick_add(scope->as_of, 1);
    if (signal) {
        limit = min64(limit, scope->is_settling ? signal->settled : signal->frontier);
        const int first = group_signal_find(signal, 0, extent->frontier);
        const int end = group_signal_find(signal, first, limit);
        if (first < end)
            take_entries(cell, signal, first, end);
        extent->last = max64(extent->last, signal->last);
    }
    extent->frontier = max64(extent->frontier, limit);
    extent->is_finished = !scope->is_settling;
    /* A monitor gathers the key's later values again in its next round. */
    reader_skip_to(&cell->readers[0], min64(extent->frontier, own->frontier));
}

void attribute_run(FlowCell *cell)
{
    cell->track.extent = EXTENT_TIMELESS;
}
