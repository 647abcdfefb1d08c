#include "pg/join/range_edges.h"

#include "utils/rangetypes.h"

RangeEdges edges_of_range(Datum range, TypeCacheEntry *type)
{
    RangeBound lower;
    RangeBound upper;
    bool empty;
    range_deserialize(type, DatumGetRangeTypeP(range), &lower, &upper, &empty);
    if (empty)
        return (RangeEdges){0};
    return (RangeEdges){lower.infinite ? (Edge){MOMENT_PAST, -1}
                                       : (Edge){DatumGetTimestampTz(lower.val), !lower.inclusive},
                        upper.infinite ? (Edge){MOMENT_FUTURE, 2}
                                       : (Edge){DatumGetTimestampTz(upper.val), upper.inclusive}};
}

static inline bool edge_precedes(Edge a, Edge b)
{
    return a.time != b.time ? a.time < b.time : a.nudge < b.nudge;
}

bool edges_relate(const RangeEdges *a, Allen relations, const RangeEdges *b)
{
    if (edges_are_empty(a) || edges_are_empty(b))
        return relations == ALLEN_COVERS ? edges_are_empty(b)
                                         : relations == ALLEN_COVERED_BY && edges_are_empty(a);
    const Edge edges[ENDPOINT_COUNT] = {a->start, a->end, b->start, b->end};
    Moment ranks[ENDPOINT_COUNT] = {0};
    for (int i = 0; i < ENDPOINT_COUNT; i++)
        for (int other = 0; other < ENDPOINT_COUNT; other++)
            ranks[i] += edge_precedes(edges[other], edges[i]);
    return relations &
           allen_relate_exact(ranks[A_START], ranks[A_END], ranks[B_START], ranks[B_END]);
}
