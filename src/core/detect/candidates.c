#include "core/detect/candidates.h"

void candidates_fill(Candidates *queue, const Intervals *intervals, SlotSet slots, uint32_t flags)
{
    RESERVE(queue->entries, intervals->count);
    Entry *entry = queue->entries.items;
    Moment previous_start = MOMENT_PAST;
    Moment previous_end = MOMENT_PAST;
    uint64_t doubt = 0; /* the bits in which some bound's two ends differ */
    bool is_nested = false;
    bool touches = false;
    bool overlaps = false;

    const Intervals given = *intervals;
    FOR_EACH (interval, given) {
        const Span span = interval->span;
        if ((interval->unusable & slots) | (interval->flags & flags))
            continue;
        ASSERT(span.end_hi >= previous_end);
        *entry++ = (Entry){span.start_lo, span.end_hi, interval, 0, span_is_instant(&span)};
        doubt |= (uint64_t)(span.start_lo ^ span.start_hi) | (uint64_t)(span.end_lo ^ span.end_hi);
        /* Once any have met, the test would no longer be predictable. */
        if ((overlaps | touches) || span.start_lo <= previous_end) {
            is_nested |= span.start_lo < previous_start;
            overlaps |= (span.start_lo < previous_end) | (span.start_lo == previous_start);
            touches |= span.start_lo == previous_end;
        }
        previous_start = span.start_lo;
        previous_end = span.end_hi;
    }
    queue->entries.count = intervals->count > 0 ? (int)(entry - queue->entries.items) : 0;
    queue->is_exact = doubt == 0;
    queue->is_nested = is_nested;
    queue->succession = overlaps  ? ALLEN_ENDS_EARLIER | ALLEN_ENDS_TOGETHER
                        : touches ? ALLEN_LEFT
                                  : ALLEN_PRECEDES;
    queue->skips.count = 0;
    candidates_reindex(queue);
}

void candidates_reindex(Candidates *queue)
{
    if (!queue->is_nested)
        return;
    const Entry *entries = queue->entries.items;
    int count = queue->entries.count;
    RESERVE(queue->nesting, count);
    for (int i = count - 1; i >= 0; i--) {
        int lower = i + 1;
        while (lower < count && entries[lower].start >= entries[i].start)
            lower = queue->nesting.items[lower].lower;
        queue->nesting.items[i] =
            (Nesting){min64(entries[i].start, candidates_floor(queue, i + 1)), lower};
    }
}

void candidates_drop_front(Candidates *queue, int count)
{
    if (count == 0)
        return;
    queue->entries.count -= count;
    memmove(queue->entries.items, queue->entries.items + count,
            sizeof(Entry) * queue->entries.count);
    candidates_reindex(queue);
}

int candidates_limit_starting_by(const Candidates *queue, Moment max_start)
{
    int low = 0;
    int high = queue->entries.count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (candidates_floor(queue, middle) > max_start)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

void candidates_allow_removal(Candidates *queue)
{
    RESERVE(queue->skips, queue->entries.count);
    queue->skips.count = queue->entries.count;
    FOR_EACH (skip, queue->skips)
        *skip = (Skip){0, 0};
}

void candidates_remove(Candidates *queue, int index)
{
    queue->skips.items[index] = (Skip){1, 1};
}

static int *skip_length(Candidates *queue, int index, int direction)
{
    return direction > 0 ? &queue->skips.items[index].ahead : &queue->skips.items[index].back;
}

int candidates_skip_removed(Candidates *queue, int index, int direction)
{
    int found = index;
    while (found >= 0 && found < queue->skips.count) {
        if (*skip_length(queue, found, direction) == 0) {
            if (!(queue->entries.items[found].interval->flags & INTERVAL_USED))
                break;
            candidates_remove(queue, found);
        }
        found += direction * *skip_length(queue, found, direction);
    }
    /* Shortens the path for next time. */
    while (index != found) {
        int *length = skip_length(queue, index, direction);
        int next = index + direction * *length;
        *length = direction * (found - index);
        index = next;
    }
    return found;
}
