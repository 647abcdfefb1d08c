/*
 * What a sweep knows of a value: its extent, a stretch of time that includes both its ends. The
 * rules for the two sides of a condition are such that it holds only where the extents meet.
 */
#pragma once

#include "pg/join/range_edges.h"

typedef struct JoinExtent {
    Moment first;
    Moment last;
} JoinExtent;

/* That of a value which can have no partner. */
#define EXTENT_NONE ((JoinExtent){MOMENT_FUTURE, MOMENT_PAST})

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

/* The whole of a value. It is not kept if it is [first, last) or an exact instant, as is usual. */
typedef union TimeValue {
    Span span;
    RangeEdges edges;
} TimeValue;

static inline bool extent_is_none(JoinExtent extent)
{
    return extent.first > extent.last;
}

/* The least parts of a and b that meet under all of `relations`; false if a and b can lie apart. */
bool extent_choose_parts(Allen relations, ExtentPart *a, ExtentPart *b);
JoinExtent extent_of_range(ExtentRule rule, const RangeEdges *edges);

static inline JoinExtent extent_of_part(ExtentPart part, Span span)
{
    return (JoinExtent){part == PART_END ? span.end_lo : span.start_lo,
                        part == PART_START ? span.start_hi : span.end_hi};
}

static inline JoinExtent extent_of_span(ExtentRule rule, const Span *span)
{
    /* What is certain holds for the earliest true times, at which even an ongoing one ends. */
    return extent_of_part(rule.part, rule.source == SOURCE_CERTAIN_SPAN
                                         ? span_exact(span->start_lo, span->end_lo)
                                         : *span);
}

/* Sets the extent. Returns the value if the extent does not tell it, perhaps in `room`. */
static inline const TimeValue *extent_find(ExtentRule rule, Datum value, TypeCacheEntry *range_type,
                                           JoinExtent *extent, TimeValue *room)
{
    if (rule.source == SOURCE_TIMESTAMP) {
        *extent = (JoinExtent){DatumGetTimestampTz(value), DatumGetTimestampTz(value)};
        return NULL;
    }
    if (range_type) {
        room->edges = edges_of_range(value, range_type);
        *extent = extent_of_range(rule, &room->edges);
        RangeEdges told = edges_between(extent->first, extent->last);
        return memcmp(&told, &room->edges, sizeof(told)) == 0 ? NULL : room;
    }
    const Span *span = DatumGetSpan(value);
    *extent = extent_of_span(rule, span);
    return span_is_exact(span) && span->start_lo == extent->first && span->end_lo == extent->last
               ? NULL
               : (const TimeValue *)span;
}
