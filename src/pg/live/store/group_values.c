#include "pg/live/store/group_values.h"

#include "core/flow/entry_queue.h"

/* A stretch is rewritten while it is the last one. */
#define STRETCH_ENTRIES 512

static void code_entries(Codec *codec, TrackEntry *entries, int count)
{
    ShapeCodec shapes = {.codec = codec};
    for (int i = 0; i < count; i++)
        entry_code(&shapes, SCALAR_NUMBER, &entries[i], NULL);
}

static void read_stretch(const Checkpoint *stretch, TrackEntries *entries)
{
    Codec codec = codec_reader(VARDATA(stretch->state), VARSIZE(stretch->state) - VARHDRSZ);
    const int count = codec_count(&codec, 0);
    RESERVE(*entries, entries->count + count);
    memset(entries->items + entries->count, 0, sizeof(TrackEntry) * count);
    code_entries(&codec, entries->items + entries->count, count);
    codec_require(codec.next == codec.end);
    entries->count += count;
    pfree(unconstify(bytea *, stretch->state));
}

static Checkpoint stretch_at(GroupValues *values, Tick at)
{
    return checkpoint_before(&values->stretches, values->stretches.identity,
                             moment_next(tick_moment(at)));
}

GroupValues group_values_open(int32 monitor, const char *identity)
{
    GroupValues values = {{monitor, identity}, CurrentMemoryContext, NEW(GroupSignal)};
    const Checkpoint last = stretch_at(&values, TICK_FUTURE);
    values.loaded_from = tick_of(last.cut);
    values.stored_until = tick_of(last.final_before);
    if (last.state)
        read_stretch(&last, &values.signal->entries);
    return values;
}

const GroupSignal *group_values_from(GroupValues *values, Tick from)
{
    if (from >= values->loaded_from)
        return values->signal;
    MemoryContext caller = MemoryContextSwitchTo(values->memory);
    const GroupSignal *later = values->signal;
    GroupSignal *signal = NEW(GroupSignal);
    *signal =
        (GroupSignal){.settled = later->settled, .frontier = later->frontier, .last = later->last};
    Checkpoint stretch = stretch_at(values, from);
    const Tick loaded_from = tick_of(stretch.cut);
    if (!stretch.state)
        stretch = checkpoint_from(&values->stretches, MOMENT_PAST, 0);
    for (; stretch.state && tick_of(stretch.cut) < values->loaded_from;
         stretch = checkpoint_from(&values->stretches, stretch.cut, 1))
        read_stretch(&stretch, &signal->entries);
    FOR_EACH (entry, later->entries)
        PUSH(signal->entries) = *entry;
    group_signal_find_ranges(signal);
    values->signal = signal;
    values->loaded_from = loaded_from;
    MemoryContextSwitchTo(caller);
    return signal;
}

static Tick first_difference(const TrackEntry *old, const TrackEntry *old_end,
                             const TrackEntry *new, const TrackEntry *new_end)
{
    for (; old < old_end && new < new_end; old++, new ++)
        if (old->at != new->at || old->word != new->word || old->is_null != new->is_null)
            break;
    return min64(old < old_end ? old->at : TICK_FUTURE, new < new_end ? new->at : TICK_FUTURE);
}

/* A stretch ends only between two moments, since its row is found by a time. */
static void store_from(GroupValues *values, Tick from)
{
    const GroupSignal *signal = values->signal;
    const TrackEntry *entries = signal->entries.items;
    Moment cut = stretch_at(values, from).cut;
    int first = group_signal_find(signal, 0, tick_of(cut));
    const int last = group_signal_find(signal, first, signal->settled);
    Bytes bytes = {0};
    checkpoints_delete(&values->stretches, cut, MOMENT_FUTURE);
    do {
        int end = Min(first + STRETCH_ENTRIES, last);
        end += end < last && tick_is_epsilon(entries[end].at);
        const Moment until = tick_moment(end < last ? entries[end].at : signal->settled);
        Codec codec = codec_writer(&bytes);
        bytes.count = 0;
        code_entries(&codec, signal->entries.items + first, codec_count(&codec, end - first));
        checkpoints_add(&values->stretches, cut, until, &bytes);
        cut = until;
        first = end;
    } while (first < last);
    checkpoints_flush(&values->stretches);
}

Tick group_values_replace(GroupValues *values, Gathering *gathering, const FlowCell *cell,
                          Tick from, Tick settled)
{
    const Tick rewrites_from = min64(min64(from, settled), values->stored_until);
    const GroupSignal *old = group_values_from(values, tick_add(rewrites_from, -1));
    const int kept = group_signal_find(old, 0, from);
    GroupSignal *signal = values->signal = NEW(GroupSignal);
    RESERVE(signal->entries, kept);
    for (int i = 0; i < kept; i++)
        PUSH(signal->entries) = old->entries.items[i];
    group_signal_extend(signal, gathering, cell, from);
    group_signal_find_ranges(signal);
    signal->settled = settled;

    const Tick differs_from =
        min64(settled,
              first_difference(old->entries.items + kept, old->entries.items + old->entries.count,
                               signal->entries.items + kept,
                               signal->entries.items + signal->entries.count));
    const bool has_changed = differs_from < values->stored_until;
    if (has_changed || settled != values->stored_until)
        store_from(values, tick_add(min64(differs_from, values->stored_until), -1));
    return has_changed ? differs_from : TICK_FUTURE;
}

void group_values_prune(GroupValues *values, Moment before)
{
    const Checkpoint needed = stretch_at(values, tick_of(before));
    if (needed.cut != MOMENT_PAST)
        checkpoints_delete(&values->stretches, MOMENT_PAST, moment_previous(needed.cut));
}
