/*
 * What a sweep knows of a value: its extent, a stretch of time that includes both its ends. The
 * rules for the two sides of a condition are such that it holds only where the extents meet.
 */
#pragma once

#include "pg/types/datums.h"

#include "utils/typcache.h"

typedef struct Extent {
    Moment first;
    Moment last;
} Extent;

/* That of a value which can have no partner. */
#define EXTENT_NONE ((Extent){MOMENT_FUTURE, MOMENT_PAST})

typedef enum ExtentSource {
    SOURCE_TIMESTAMP,
    SOURCE_CERTAIN_SPAN,
    SOURCE_POSSIBLE_SPAN,
    SOURCE_RANGE,           /* an empty one has no partner */
    SOURCE_CONTAINED_RANGE, /* an empty one lies in every range */
    SOURCE_CONTAINING_RANGE /* an empty one contains just the empty ones */
} ExtentSource;

typedef enum ExtentPart { PART_START, PART_END, PART_WHOLE } ExtentPart;

typedef struct ExtentRule {
    ExtentSource source;
    ExtentPart part;
} ExtentRule;

static inline bool extent_is_none(Extent extent)
{
    return extent.first > extent.last;
}

/* The least parts of a and b that meet under all of `relations`; false if a and b can lie apart. */
bool extent_choose_parts(Allen relations, ExtentPart *a, ExtentPart *b);
/* `range_type` is needed only for ranges. */
Extent extent_of(ExtentRule rule, Datum value, TypeCacheEntry *range_type);
