#include "pg/join/extent.h"

/* The examples are periods. An instant is the limit of ever shorter ones, so its parts meet too. */
static bool parts_meet(Allen relations, ExtentPart a_part, ExtentPart b_part)
{
    for (int relation = 0; relation < ALLEN_COUNT; relation++) {
        const int8_t *ranks = allen_ranks[relation];
        JoinExtent a = extent_of_part(a_part, span_exact(ranks[A_START], ranks[A_END]));
        JoinExtent b = extent_of_part(b_part, span_exact(ranks[B_START], ranks[B_END]));
        if ((relations & (1 << relation)) && (a.last < b.first || b.last < a.first))
            return false;
    }
    return true;
}

bool extent_choose_parts(Allen relations, ExtentPart *a, ExtentPart *b)
{
    for (int wholes = 0; wholes <= 2; wholes++)
        for (*a = PART_START; *a <= PART_WHOLE; (*a)++)
            for (*b = PART_START; *b <= PART_WHOLE; (*b)++)
                if ((*a == PART_WHOLE) + (*b == PART_WHOLE) == wholes &&
                    parts_meet(relations, *a, *b))
                    return true;
    return false;
}

JoinExtent extent_of_range(ExtentRule rule, const RangeEdges *edges)
{
    if (edges_are_empty(edges))
        return rule.source == SOURCE_CONTAINED_RANGE    ? (JoinExtent){MOMENT_PAST, MOMENT_FUTURE}
               : rule.source == SOURCE_CONTAINING_RANGE ? (JoinExtent){MOMENT_PAST, MOMENT_PAST}
                                                        : EXTENT_NONE;
    return extent_of_part(rule.part, span_exact(edges->start.time, edges->end.time));
}
