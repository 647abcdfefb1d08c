/* The candidates for one slot, in order of their ends, and how to find those in a window. */
#pragma once

#include "core/pattern/network.h"
#include "core/shape/interval.h"

typedef struct Entry {
    Moment start; /* earliest */
    Moment end;   /* latest */
    TimeInterval *interval;
    uint32_t dead_end; /* the search that found no solution through it */
    bool is_instant;
} Entry;

/* For a queue whose starts are out of order. */
typedef struct Nesting {
    Moment floor; /* the earliest start from here on */
    int lower;    /* the next entry that starts earlier */
} Nesting;

/* For mode `each`: how far to jump over used entries. */
typedef struct Skip {
    int ahead;
    int back;
} Skip;

typedef struct Candidates {
    VECTOR(Entry) entries;
    bool is_exact;
    bool is_nested;
    Allen succession; /* if exact: how an entry can relate to later ones */
    VECTOR(Nesting) nesting;
    VECTOR(Skip) skips;

    VECTOR(Entry) sifted; /* room for those that the search starts from */
    int below;            /* the search's cursor: entries before this end before its current end */
} Candidates;

/* Takes the intervals that have none of these slots marked unusable, and none of these flags. */
void candidates_fill(Candidates *queue, const Intervals *intervals, SlotSet slots, uint32_t flags);
/* To be called after entries were taken out. */
void candidates_reindex(Candidates *queue);
void candidates_drop_front(Candidates *queue, int count);

/* Cursors mostly move a few entries. Counting those beats a loop, whose length cannot be predicted.
 */
#define SHORT_STRIDE 4

static inline int count_ending_from(const Entry *entries, Moment end)
{
    return (entries[0].end >= end) + (entries[1].end >= end) + (entries[2].end >= end) +
           (entries[3].end >= end);
}

/* The first entry from `index` on that ends at `end` or later, or the number of entries. */
static inline int candidates_advance(const Candidates *queue, Moment end, int index)
{
    const Entry *entries = queue->entries.items;
    while (index + SHORT_STRIDE <= queue->entries.count) {
        int rest = count_ending_from(entries + index, end);
        index += SHORT_STRIDE - rest;
        if (rest > 0)
            return index;
    }
    while (index < queue->entries.count && entries[index].end < end)
        index++;
    return index;
}

/* The first of entries 0 .. limit - 1 that ends at `end` or later, or `limit`. Looks near `limit`
 * first. */
static inline int candidates_seek(const Candidates *queue, Moment end, int limit)
{
    const Entry *entries = queue->entries.items;
    int high = limit;
    if (limit >= SHORT_STRIDE) {
        high -= count_ending_from(entries + limit - SHORT_STRIDE, end);
        if (high > limit - SHORT_STRIDE)
            return high;
    }
    int low = high - 1;
    for (int stride = 1; low >= 0 && entries[low].end >= end;
         stride += stride / 2 + (limit - low > 2)) {
        high = low;
        low -= stride;
    }
    for (low = low < -1 ? -1 : low; high - low > 1;) {
        int middle = (low + high) / 2;
        if (entries[middle].end >= end)
            high = middle;
        else
            low = middle;
    }
    return high;
}

static inline int candidates_first_ending_from(const Candidates *queue, Moment end)
{
    return candidates_seek(queue, end, queue->entries.count);
}

/* The first entry from `index` on that starts by `max_start`, or the number of entries. */
static inline int candidates_next_starting_by(const Candidates *queue, int index, Moment max_start)
{
    while (index < queue->entries.count && queue->entries.items[index].start > max_start)
        index = queue->is_nested ? queue->nesting.items[index].lower : queue->entries.count;
    return index;
}

/* The earliest start from `index` on. */
static inline Moment candidates_floor(const Candidates *queue, int index)
{
    if (index >= queue->entries.count)
        return MOMENT_FUTURE;
    return queue->is_nested ? queue->nesting.items[index].floor : queue->entries.items[index].start;
}

/* No entry from the result on starts by `max_start`. */
int candidates_limit_starting_by(const Candidates *queue, Moment max_start);

void candidates_allow_removal(Candidates *queue);
void candidates_remove(Candidates *queue, int index);
/* The nearest entry in a direction (1 or -1) that is neither removed nor used. It may be out of
 * range. */
int candidates_skip_removed(Candidates *queue, int index, int direction);
