#include "core/flow/group_signal.h"

#include "core/flow/summary.h"

/* The shortest blocks have 2 to this power of entries. */
#define LEAST_BLOCK_BITS 2
/* They and the signal then take about 4 GB. */
#define MAX_GROUP_CHANGES 50000000

static double number_of(Scalar value)
{
    return value.is_null ? NAN : word_as_number(value.word);
}

/* A key has one change for each tick, so the order of the keys within a tick does not matter. */
static inline void add_change(Gathering *gathering, Tick at, double value)
{
    const bool is_first = gathering->changes.count == LAST(gathering->key_starts);
    const double before = is_first ? NAN : LAST(gathering->changes).after;
    if (!is_first && LAST(gathering->changes).at == at)
        LAST(gathering->changes).after = value;
    else if (is_first || before != value)
        PUSH(gathering->changes) = (GroupChange){at, before, value};
}

void gathering_take(Gathering *gathering, FlowCell *cell)
{
    const Extent *own = &cell->inputs[0]->track.extent;
    TrackReader *reader = &cell->readers[0];
    if (!gathering->has_key) {
        PUSH(gathering->key_starts) = gathering->changes.count;
        gathering->key_from = gathering->key_settled = cell->track.extent.frontier;
        gathering->known_from = max64(gathering->known_from, gathering->key_from);
        gathering->has_key = true;
        gathering->has_joined = false;
    }
    if (!gathering->has_joined && own->first < own->frontier) {
        add_change(gathering, max64(own->first, gathering->key_from), number_of(reader->value));
        gathering->has_joined = true;
    }
    while (reader_peek(reader) < own->frontier) {
        const Tick at = reader_take(reader)->at;
        add_change(gathering, max64(at, gathering->key_from), number_of(reader->value));
    }
    if (gathering->changes.count > MAX_GROUP_CHANGES)
        RAISE(FAULT_LIMIT,
              host_format("the keys of one group have more than %d changes of value",
                          MAX_GROUP_CHANGES),
              .hint = "Give the processes a filter on time, or make the groups smaller.");
    gathering->last = max64(gathering->last, own->last);
    gathering->key_frontier = own->frontier;
    if (cell->scope->is_settling)
        gathering->key_settled = own->frontier;
    /* What the end of the log leaves undecided for one key must not hold up the others. */
    if (cell->scope->log_ends && own->is_finished && own->frontier != TICK_FUTURE) {
        if (gathering->has_joined)
            add_change(gathering, own->frontier, NAN);
        gathering->key_frontier = TICK_FUTURE;
    }
}

void gathering_end_key(Gathering *gathering)
{
    if (!gathering->has_key)
        return;
    gathering->settled = min64(gathering->settled, gathering->key_settled);
    gathering->frontier = min64(gathering->frontier, gathering->key_frontier);
    gathering->has_key = false;
}

static void merge_two(const GroupChange *a, const GroupChange *a_end, const GroupChange *b_end,
                      GroupChange *out)
{
    const GroupChange *b = a_end;
    while (a < a_end && b < b_end) {
        const bool takes_b = b->at < a->at;
        *out++ = *(takes_b ? b : a);
        a += !takes_b;
        b += takes_b;
    }
    memcpy(out, a, sizeof(GroupChange) * (a_end - a));
    memcpy(out + (a_end - a), b, sizeof(GroupChange) * (b_end - b));
}

/* Each key's changes are in order already. Returns all of them in one order, to be freed. */
static GroupChange *merge_keys(Gathering *gathering)
{
    const int keys = gathering->key_starts.count;
    RESERVE(gathering->changes, 1);
    PUSH(gathering->key_starts) = gathering->changes.count;
    const int *starts = gathering->key_starts.items;
    GroupChange *from = gathering->changes.items;
    GroupChange *to = host_resize(NULL, sizeof(GroupChange) * (gathering->changes.count + 1));
    for (int width = 1; width < keys; width *= 2) {
        for (int key = 0; key < keys; key += 2 * width) {
            host_check_interrupts();
            merge_two(from + starts[key], from + starts[min64(key + width, keys)],
                      from + starts[min64(key + 2 * width, keys)], to + starts[key]);
        }
        GroupChange *merged = to;
        to = from;
        from = merged;
    }
    host_free(to);
    return from;
}

static inline void count_value(Summary *summary, double value, int times)
{
    summary_count_entry(summary, &(TrackEntry){0, scalar_of_number(value).word, isnan(value), true},
                        times);
}

static inline void put_aggregate(GroupSignal *signal, Summary *summary, Tick at)
{
    const Scalar value = summary->aggregate == AGGREGATE_COUNT
                             ? scalar_of_number((double)summary->sum.count)
                             : summary_result(summary);
    const bool is_null = isnan(number_of(value));
    const TrackEntry entry = {at, is_null ? 0 : value.word, is_null, !is_null};
    if (signal->entries.count == 0 || LAST(signal->entries).is_null != is_null ||
        LAST(signal->entries).word != entry.word)
        PUSH(signal->entries) = entry;
}

void group_signal_extend(GroupSignal *signal, Gathering *gathering, const FlowCell *cell, Tick from)
{
    Summary summary = summary_new(cell->node->aggregate, cell->node->fraction, cell->inputs[0]);
    GroupChange *changes = merge_keys(gathering);
    const GroupChange *end = changes + gathering->changes.count;
    RESERVE(signal->entries, signal->entries.count + gathering->changes.count);
    /* The keys that the group had before may be gone. */
    if (signal->entries.count > 0 && (changes == end || changes->at > from))
        put_aggregate(signal, &summary, from);
    for (const GroupChange *change = changes; change < end;) {
        const Tick at = max64(change->at, from);
        if (at >= gathering->frontier)
            break;
        host_check_interrupts();
        for (; change < end && change->at <= at; change++) {
            count_value(&summary, change->after, 1);
            count_value(&summary, change->before, -1);
        }
        put_aggregate(signal, &summary, at);
    }
    signal->frontier = gathering->frontier;
    signal->last = gathering->last;
    summary_free(&summary);
    host_free(changes);
    host_free(gathering->key_starts.items);
    *gathering = NO_GATHERING;
}

void group_signal_find_ranges(GroupSignal *signal)
{
    int count = (signal->entries.count >> LEAST_BLOCK_BITS) + 1;
    ValueRange *ranges =
        host_resize(NULL, sizeof(ValueRange) * (2 * (size_t)count + MAX_RANGE_LEVELS));
    for (int block = 0; block < count; block++)
        ranges[block] = EMPTY_RANGE;
    for (int i = 0; i < signal->entries.count; i++) {
        const TrackEntry *entry = &signal->entries.items[i];
        ValueRange *range = &ranges[i >> LEAST_BLOCK_BITS];
        *range = range_hull(*range,
                            range_of_scalar(SCALAR_NUMBER, (Scalar){entry->word, entry->is_null}));
    }
    signal->ranges[0] = ranges;
    for (int level = 1; level < MAX_RANGE_LEVELS; level++) {
        const ValueRange *below = signal->ranges[level - 1];
        ranges = signal->ranges[level] = signal->ranges[level - 1] + count;
        for (int i = 0; i < count; i += 2)
            ranges[i / 2] = range_hull(below[i], below[min64(i + 1, count - 1)]);
        count = (count + 1) / 2;
    }
}

int group_signal_find(const GroupSignal *signal, int least, Tick at)
{
    const TrackEntry *entries = signal->entries.items;
    int length = 1;
    while (least + length < signal->entries.count && entries[least + length - 1].at < at) {
        least += length;
        length *= 2;
    }
    for (int end = (int)min64(least + length, signal->entries.count); least < end;) {
        const int middle = least + (end - least) / 2;
        if (entries[middle].at < at)
            least = middle + 1;
        else
            end = middle;
    }
    return least;
}

ValueRange group_signal_range(const GroupSignal *signal, int first, int end)
{
    ValueRange range = EMPTY_RANGE;
    int level = 0;
    while ((end - first) >> (level + LEAST_BLOCK_BITS) > 2)
        level++;
    const int bits = level + LEAST_BLOCK_BITS;
    for (int block = first >> bits; first < end && block <= (end - 1) >> bits; block++)
        range = range_hull(range, signal->ranges[level][block]);
    return range;
}
