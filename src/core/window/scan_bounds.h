/*
 * Which rows the solutions in a window of time depend on. How far back that is depends on the rows
 * themselves, so a scan reads with some slack, and each key is then checked for having had enough.
 *
 * A key has had enough if the walk back from the window stays clear of the cut. The walk takes the
 * earliest start of the intervals that end in the window, goes back by the plan's look-back, and
 * repeats that for each slot. It assumes that every predicate held just before the cut, so an
 * interval that may have begun earlier reaches the cut, and the key is read again.
 */
#pragma once

#include "core/detect/detector.h"
#include "core/shape/shaper.h"

/* The rows of one process that are read. */
typedef struct Cut {
    Moment from; /* they end here or later */
    Moment to;   /* they start here or earlier */
    /* Hints for an index: a row outside them is too long, or ends too late, for any solution. */
    Moment earliest_start;
    Moment latest_end;
} Cut;

#define CUT_NONE ((Cut){MOMENT_PAST, MOMENT_FUTURE, MOMENT_PAST, MOMENT_FUTURE})

static inline bool cut_keeps(const Cut *cut, const Span *span, bool is_reading)
{
    return span->start_lo <= cut->to && (is_reading ? span->start_lo : span->end_hi) >= cut->from;
}

typedef struct ScanBounds {
    const PatternPlan *plan;
    Moment first_end; /* of the solutions wanted */
    Moment last_end;
    bool maybe;
    bool is_wide;    /* rows can be uncertain */
    bool knows_keys; /* all keys of interest are looked at, even if they have no rows */
    bool keeps_end;  /* there must be no upper cut */

    Cut cuts[MAX_SLOTS];
    Shaper shaper;
    Intervals intervals;
} ScanBounds;

/* How long before the start of one interval the next that a solution needs can end. */
Duration plan_look_back(const PatternPlan *plan);
/* The same, for absent intervals and the rivals of a pick alone. */
Duration plan_witness_look_back(const PatternPlan *plan);
/* The longest path from a solution's last interval to another that it depends on. */
int plan_path_length(const PatternPlan *plan);
/* For a log that is read up to `as_of`, where what is still open reaches into any later window. */
void scan_bounds_include_open(ScanBounds *bounds, Moment as_of);
/* Sets `cuts`. False if all rows must be read. */
bool scan_bounds_cut(ScanBounds *bounds, Duration slack);
/* Whether the rows of a key, cut so, give the same solutions as all of them would. */
bool scan_bounds_is_enough(ScanBounds *bounds, RowReader *reader, const IdOrder *ids);
