#include "pg/join/extent.h"

#include "utils/rangetypes.h"

static Extent part_of(ExtentPart part, Span span)
{
    return (Extent){part == PART_END ? span.end_lo : span.start_lo,
                    part == PART_START ? span.start_hi : span.end_hi};
}

/* The examples are periods. An instant is the limit of ever shorter ones, so its parts meet too. */
static bool parts_meet(Allen relations, ExtentPart a_part, ExtentPart b_part)
{
    for (int relation = 0; relation < ALLEN_COUNT; relation++) {
        const int8_t *ranks = allen_ranks[relation];
        Extent a = part_of(a_part, span_exact(ranks[A_START], ranks[A_END]));
        Extent b = part_of(b_part, span_exact(ranks[B_START], ranks[B_END]));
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

/* Brackets are left to the condition itself. */
static Extent range_extent(ExtentRule rule, Datum value, TypeCacheEntry *range_type)
{
    RangeBound lower;
    RangeBound upper;
    bool empty;
    range_deserialize(range_type, DatumGetRangeTypeP(value), &lower, &upper, &empty);
    if (empty)
        return rule.source == SOURCE_CONTAINED_RANGE    ? (Extent){MOMENT_PAST, MOMENT_FUTURE}
               : rule.source == SOURCE_CONTAINING_RANGE ? (Extent){MOMENT_PAST, MOMENT_PAST}
                                                        : EXTENT_NONE;
    return part_of(rule.part,
                   span_exact(lower.infinite ? MOMENT_PAST : DatumGetTimestampTz(lower.val),
                              upper.infinite ? MOMENT_FUTURE : DatumGetTimestampTz(upper.val)));
}

Extent extent_of(ExtentRule rule, Datum value, TypeCacheEntry *range_type)
{
    switch (rule.source) {
    case SOURCE_TIMESTAMP:
        return (Extent){DatumGetTimestampTz(value), DatumGetTimestampTz(value)};
    case SOURCE_CERTAIN_SPAN:
        /* What is certain holds for the earliest true times, at which even an ongoing one ends. */
        return part_of(rule.part,
                       span_exact(DatumGetSpan(value)->start_lo, DatumGetSpan(value)->end_lo));
    case SOURCE_POSSIBLE_SPAN:
        return part_of(rule.part, *DatumGetSpan(value));
    default:
        return range_extent(rule, value, range_type);
    }
}
