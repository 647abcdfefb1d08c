/*
 * Puts the solutions that end together in order, in bounded memory. Each pass of the search
 * keeps only the first few after those of the pass before.
 */
#pragma once

#include "core/detect/stage.h"

typedef struct Found {
    Moment end_lo;
    Outcome outcome;
    TimeInterval *slots[]; /* NULL for a slot that the branch leaves empty */
} Found;

typedef struct Ranking {
    const Detector *detector;
    size_t found_size;
    VECTOR(char) buffer;
    int count;
    int capacity;   /* of this pass */
    Found *floor;   /* the last one of the pass before */
    Found *ceiling; /* the last one that this pass has room for */
    bool has_floor;
    bool has_ceiling;
} Ranking;

void ranking_init(Ranking *ranking, const Detector *detector);
void ranking_offer(Ranking *ranking, const Found *found);
void ranking_sort(Ranking *ranking);
/* Whether the pass ran out of room. If so, prepares the next. */
bool ranking_continue(Ranking *ranking, int capacity);

static inline void ranking_begin(Ranking *ranking, int capacity)
{
    ranking->count = 0;
    ranking->capacity = capacity;
    ranking->has_floor = ranking->has_ceiling = false;
}

static inline Found *ranking_item(const Ranking *ranking, int index)
{
    return (Found *)(ranking->buffer.items + ranking->found_size * index);
}

/* Compares slots 0 .. count - 1 by (end, start, id). `slot` is set to the one that decides. */
int ranking_compare_slots(const Ranking *ranking, const Found *a, const Found *b, int count,
                          int *slot);
