/*
 * The entries that a function keeps of its input's past. They join at the back, and leave at either
 * end. A monitor stores the middle of a long queue in pages, and reads only those that it reaches.
 */
#pragma once

#include "core/flow/cell.h"
#include "core/flow/value_range.h"

#define PAGE_ENTRIES 128

typedef struct EntryRun {
    VECTOR(TrackEntry) entries;
    VECTOR(Motion) motions;
    int first;
} EntryRun;

/* With pages, neither the head nor the tail is empty. Without, the head has all entries. */
typedef struct EntryQueue {
    const FlowCell *input;
    bool has_slopes;
    EntryRun head;
    VECTOR(int64_t) pages;
    EntryRun tail;
    /* The first range has the values of the first `older_pages`, and the second those of the rest.
     */
    ValueRange paged_values[2];
    int older_pages;
} EntryQueue;

/* Also makes a used queue empty. */
void queue_start(EntryQueue *queue, const FlowCell *input, bool has_slopes);
/* For queue_pop_front and queue_pop_back, which call these when they have emptied a run. */
void queue_refill_head(EntryQueue *queue);
void queue_refill_tail(EntryQueue *queue);
/* Returns a range that has all of its values. */
ValueRange queue_values(const EntryQueue *queue);
void queue_code(ShapeCodec *shapes, EntryQueue *queue);
void motion_code(Codec *codec, Motion *motion);
/* `motion` is NULL for a track without slopes. */
void entry_code(ShapeCodec *shapes, ScalarKind kind, TrackEntry *entry, Motion *motion);

static inline int64_t queue_length(const EntryQueue *queue)
{
    return queue->head.entries.count - queue->head.first +
           (int64_t)queue->pages.count * PAGE_ENTRIES + queue->tail.entries.count;
}

/* These two return NULL if it is empty. */
static inline const TrackEntry *queue_front(const EntryQueue *queue)
{
    const EntryRun *head = &queue->head;
    return head->first < head->entries.count ? &head->entries.items[head->first] : NULL;
}

static inline const TrackEntry *queue_back(const EntryQueue *queue)
{
    return queue->pages.count > 0 ? &LAST(queue->tail.entries)
           : queue_front(queue)   ? &LAST(queue->head.entries)
                                  : NULL;
}

static inline const Motion *queue_front_motion(const EntryQueue *queue)
{
    return &queue->head.motions.items[queue->head.first];
}

/* The motion counts only if the queue has slopes. */
static inline void queue_push(EntryQueue *queue, const TrackEntry *entry, const Motion *motion)
{
    EntryRun *run = queue->pages.count > 0 ? &queue->tail : &queue->head;
    PUSH(run->entries) = *entry;
    if (queue->has_slopes)
        PUSH(run->motions) = motion ? *motion : (Motion){0};
}

static inline void queue_pop_front(EntryQueue *queue)
{
    EntryRun *head = &queue->head;
    if (++head->first == head->entries.count ||
        (head->first >= PAGE_ENTRIES && head->first > head->entries.count / 2))
        queue_refill_head(queue);
}

static inline void queue_pop_back(EntryQueue *queue)
{
    EntryRun *run = queue->pages.count > 0 ? &queue->tail : &queue->head;
    run->motions.count -= queue->has_slopes;
    if (--run->entries.count == 0 && queue->pages.count > 0)
        queue_refill_tail(queue);
}
