/* What search.c, descent.c and crowd.c share. */
#pragma once

#include "core/detect/anchors.h"
#include "core/detect/ranking.h"

typedef struct Start {
    const Branch *branch;
    Candidates *queues;
    int slot;
    Anchors anchors;
} Start;

typedef struct Search {
    Detector *detector;
    Ranking ranking;
    int max_capacity;
    VECTOR(Start) starts;

    Moment through;
    bool expects_more;
    Start *first;          /* with the current end, or NULL between two ends */
    int taken;             /* of the ranking's solutions */
    const Found *returned; /* the last one, until its intervals are marked as used */
    Solution solution;
    const Entry *current; /* has the end being searched */
    bool is_unsettled;    /* more solutions may come to end there */
    Moment first_pending;
    bool stopped;

    const Branch *branch;
    Candidates *queues;
    const Route *route;
    int anchor;
    uint32_t epoch;
    int limits[MAX_SLOTS]; /* on a loose route: no entry from here on can be used */
    Found *found;
} Search;

static inline bool ends_before(const Entry *a, const Entry *b)
{
    return a->end < b->end || (a->end == b->end && a->is_instant < b->is_instant);
}

/* The anchor is the first slot that has the current end, so earlier slots must end before it. */
static inline int usable_count(const Search *search, Candidates *queue, int slot)
{
    const Entry *entries = queue->entries.items;
    int count = queue->entries.count;
    int limit = candidates_advance(queue, search->current->end, queue->below);
    while (limit < count && ends_before(&entries[limit], search->current))
        limit++;
    queue->below = limit;
    while (limit < count && !ends_before(search->current, &entries[limit]) && slot > search->anchor)
        limit++;
    return limit;
}

static inline void note_pending(Search *search)
{
    search->first_pending = min64(search->first_pending, search->current->end);
    search->detector->stats.left_undecided = true;
}
