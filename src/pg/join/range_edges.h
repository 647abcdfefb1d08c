/* A tstzrange or tsrange as a half-open period, whatever its brackets, so that it has relations. */
#pragma once

#include "pg/types/datums.h"

#include "utils/typcache.h"

/* At a time, or just after it. Those of an unbounded side lie beyond the infinities. */
typedef struct Edge {
    Moment time;
    int64 nudge;
} Edge;

/* They are equal only for an empty range. */
typedef struct RangeEdges {
    Edge start;
    Edge end;
} RangeEdges;

static inline bool edges_are_empty(const RangeEdges *edges)
{
    return edges->start.time == edges->end.time && edges->start.nudge == edges->end.nudge;
}

/* Those of [first, last), or of [first, first] if the two are equal. */
static inline RangeEdges edges_between(Moment first, Moment last)
{
    return (RangeEdges){{first, 0}, {last, first == last}};
}

RangeEdges edges_of_range(Datum range, TypeCacheEntry *type);
/* `relations` are those of one operator: intersects, covers, covered by, or meets and met by. */
bool edges_relate(const RangeEdges *a, Allen relations, const RangeEdges *b);
