/* The candidates for one slot, in order of their ends, and how to find those in a window. */
#ifndef PREDREL_QUEUE_H
#define PREDREL_QUEUE_H

#include "detect/interval.h"
#include "pattern/network.h"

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

typedef struct Queue {
    VECTOR(Entry) entries;
    bool is_exact;
    bool is_nested;
    Allen succession; /* if exact: how an entry can relate to later ones */
    VECTOR(Nesting) nesting;
    VECTOR(Skip) skips;

    /* Cursors of the search. */
    int below;  /* entries before this end before the current end */
    int anchor; /* the next entry to start a search from */
} Queue;

/* Takes the intervals that have none of these slots marked unusable, and none of these flags. */
void queue_fill(Queue *queue, const Intervals *intervals, SlotSet slots, uint32_t flags);
/* To be called after entries were taken out. */
void queue_reindex(Queue *queue);
void queue_drop_front(Queue *queue, int count);

/* The first of entries 0 .. limit - 1 that ends at `end` or later, or `limit`. Looks near `limit`
 * first. */
static inline int queue_seek(const Queue *queue, Moment end, int limit)
{
    const Entry *entries = queue->entries.items;
    int high = limit;
    int low = limit - 1;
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

static inline int queue_first_ending_from(const Queue *queue, Moment end)
{
    return queue_seek(queue, end, queue->entries.count);
}

/* The first entry from `index` on that starts by `max_start`, or the number of entries. */
static inline int queue_next_starting_by(const Queue *queue, int index, Moment max_start)
{
    while (index < queue->entries.count && queue->entries.items[index].start > max_start)
        index = queue->is_nested ? queue->nesting.items[index].lower : queue->entries.count;
    return index;
}

/* The earliest start from `index` on. */
static inline Moment queue_floor(const Queue *queue, int index)
{
    if (index >= queue->entries.count)
        return MOMENT_FUTURE;
    return queue->is_nested ? queue->nesting.items[index].floor : queue->entries.items[index].start;
}

/* No entry from the result on starts by `max_start`. */
int queue_limit_starting_by(const Queue *queue, Moment max_start);

void queue_allow_removal(Queue *queue);
void queue_remove(Queue *queue, int index);
/* The nearest entry in a direction (1 or -1) that is neither removed nor used. It may be out of
 * range. */
int queue_skip_removed(Queue *queue, int index, int direction);

#endif
