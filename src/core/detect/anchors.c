/*
 * Most intervals complete no solution, and for most of those the reason is plain: the last partner
 * to end before them ended too long ago. Sifting these out without branching costs a fraction of
 * what starting a search from each would.
 */
#include "core/detect/anchors.h"

/* Fewer are searched as they are. */
#define MIN_SIFTED 8

/* Keeps the anchors for which the last partner to end by then ends at most `back` before they
 * start. */
static int sift(const Entry *anchors, int count, const Candidates *partners, Duration back,
                Entry *kept)
{
    const Entry *entries = partners->entries.items;
    int index = candidates_first_ending_from(partners, anchors->end);
    Entry *output = kept;
    for (const Entry *anchor = anchors; anchor < anchors + count; anchor++) {
        index = candidates_advance(partners, anchor->end, index);
        bool ends_together = index < partners->entries.count && entries[index].end == anchor->end;
        Moment last_end = index > 0 ? entries[index - 1].end : MOMENT_PAST;
        bool reaches = (last_end >= anchor->start) |
                       ((uint64_t)anchor->start - (uint64_t)last_end <= (uint64_t)back);
        *output = *anchor;
        output += reaches | ends_together;
    }
    return (int)(output - kept);
}

Anchors anchors_of_slot(const Detector *detector, const Branch *branch, int slot)
{
    Candidates *queues = detector_queues(detector, branch);
    Candidates *queue = &queues[slot];
    int first = candidates_first_ending_from(queue, detector->next_end);
    const Entry *anchors = queue->entries.items + first;
    int count = queue->entries.count - first;

    FOR_SLOTS (other, detector->options.counts_rejections ? 0 : branch->neighbours[slot]) {
        Duration back = reach_back(branch_reach(detector->plan, branch, (int)other, slot));
        if (count < MIN_SIFTED || back == UNBOUNDED)
            continue;
        RESERVE(queue->sifted, count);
        count = sift(anchors, count, &queues[other], max64(0, back), queue->sifted.items);
        anchors = queue->sifted.items;
    }
    return (Anchors){anchors, anchors + count};
}
