/*
 * Intervals that touch one another in pairs share a moment. So the queues' heads move on together,
 * and stop only where they all do share one. At the stop before the first of a solution's intervals
 * is passed, no head is beyond that solution. Its anchor therefore starts by the heads' first end,
 * and ends no earlier than their last.
 */
#include "core/detect/sweep.h"

/* For two, sifting against the partner does as well. */
#define MIN_SLOTS 3

typedef struct LaneHead {
    Candidates *queue;
    int index;
    int judged; /* the entries before this are sifted */
} LaneHead;

bool sweep_applies(const Detector *detector, const Branch *branch)
{
    FOR_SLOTS (slot, branch->slots)
        FOR_SLOTS (other, branch->slots & ~SLOT_BIT(slot))
            if (reach_back(branch_reach(detector->plan, branch, (int)other, (int)slot)) > 0)
                return false;
    return branch->size >= MIN_SLOTS;
}

/* False if they never share a moment again. `*start` is the latest of their earliest starts. */
static inline bool move_to_shared_moment(LaneHead *heads, const LaneHead *end, Moment *start)
{
    for (;;) {
        Moment first_end = MOMENT_FUTURE;
        for (LaneHead *head = heads; head < end; head++) {
            const Candidates *queue = head->queue;
            head->index = candidates_advance(queue, *start, head->index);
            if (head->index == queue->entries.count)
                return false;
            *start = max64(*start, candidates_floor(queue, head->index));
            first_end = min64(first_end, queue->entries.items[head->index].end);
        }
        if (*start <= first_end)
            return true;
    }
}

/* `last_end` only grows, so an entry that ends too early now would do so at every later stop. */
static inline void keep_anchors(LaneHead *head, Moment first_end, Moment last_end)
{
    Candidates *queue = head->queue;
    int index = head->index > head->judged ? head->index : head->judged;
    for (; index < queue->entries.count && candidates_floor(queue, index) <= first_end; index++) {
        const Entry *entry = &queue->entries.items[index];
        queue->sifted.items[queue->sifted.count] = *entry;
        queue->sifted.count += entry->end >= last_end;
    }
    head->judged = index;
}

void sweep_anchors(const Detector *detector, const Branch *branch)
{
    LaneHead heads[MAX_SLOTS];
    LaneHead *end = heads;
    FOR_SLOTS (slot, branch->slots) {
        Candidates *queue = &detector_queues(detector, branch)[slot];
        RESERVE(queue->sifted, queue->entries.count);
        queue->sifted.count = 0;
        *end++ = (LaneHead){queue, 0, 0};
    }
    ASSERT(end - heads >= MIN_SLOTS);
    for (Moment start = MOMENT_PAST; move_to_shared_moment(heads, end, &start);) {
        LaneHead *first = heads;
        Moment first_end = MOMENT_FUTURE;
        Moment last_end = detector->next_end;
        for (LaneHead *head = heads; head < end; head++) {
            const Moment head_end = head->queue->entries.items[head->index].end;
            first = head_end < first_end ? head : first;
            first_end = min64(first_end, head_end);
            last_end = max64(last_end, head_end);
        }
        for (LaneHead *head = heads; head < end; head++)
            keep_anchors(head, first_end, last_end);
        first->index++;
    }
    host_check_interrupts();
}
