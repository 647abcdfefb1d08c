/*
 * The one detector, for the intervals of one key. Its owner adds intervals to the lanes, says
 * how far each lane is complete, and calls detector_advance. doc/internals.md explains the stages.
 */
#pragma once

#include "core/detect/judge.h"
#include "core/detect/candidates.h"

typedef enum DetectionMode { MODE_ALL, MODE_FIRST, MODE_EACH } DetectionMode;

typedef enum Supply {
    SUPPLY_FLOWING, /* more intervals will be added */
    SUPPLY_PAUSED,  /* more may exist, but none will be added */
    SUPPLY_ENDED,   /* there are no more */
} Supply;

/* The intervals of one process that may still matter. */
typedef struct Lane {
    Intervals intervals;
    int sorted_count;
    Supply supply;
    Moment horizon; /* no interval still to come can start before this */
    IdOrder ids;
    bool is_witness; /* absence or pick looks at `everything` */
    Queue everything;
    Moment keep_from; /* while retiring */
} Lane;

typedef struct Solution {
    const TimeInterval *slots[MAX_SLOTS]; /* NULL for the other side of an alternative */
    Verdict verdict;
} Solution;

typedef struct DetectorOptions {
    DetectionMode mode;
    bool maybe;
    /*
     * For a monitor: ends are searched again until they are settled, so mode `all` can report
     * a solution more than once.
     */
    bool revisits;
    bool counts_rejections; /* prunes even where searching alone would be quicker */
    Moment first_end;       /* only solutions that end in this range */
    Moment last_end;
    size_t memory; /* for sorting solutions that end together */
    void (*report)(void *context, const Solution *solution);
    void *context;
} DetectorOptions;

typedef struct DetectorStats {
    int64_t head_comparisons;
    int64_t candidates;  /* tried by the search */
    int64_t most_kept;   /* intervals, after retiring */
    int64_t *rejected;   /* indexed by a constraint's origin, which may be negative */
    bool left_undecided; /* ongoing intervals or rows to come withheld a solution */
} DetectorStats;

/* What a pick has chosen, among the intervals now in the lanes. */
typedef struct PickTable {
    VECTOR(const TimeInterval *) choice; /* for each a */
    VECTOR(Window) choosers;             /* for each b: where the a that chose it lie */
    Window unsettled;                    /* where those lie that rows to come can affect */
} PickTable;

typedef struct Search Search;

typedef struct Detector {
    const PatternPlan *plan;
    DetectorOptions options;
    DetectorStats stats;
    int64_t solutions_left; /* over all keys */
    int64_t max_candidates; /* over all keys; to try more is an error */
    bool was_declined;      /* `report` can set this, so that mode `first` looks for another */

    Lane *lanes;
    Moment next_end;        /* solutions that end before this have been reported */
    Moment first_unsettled; /* during a search: more solutions may yet end from here on */
    bool is_finished;

    Queue *queues; /* [branch * slot_count + slot] */
    PickTable *picks;
    Judge judge;
    Search *search;
    int kept_count;
} Detector;

Detector *detector_new(const PatternPlan *plan, const DetectorOptions *options, const IdOrder *ids);
/* Makes it ready for another key. */
void detector_reset(Detector *detector);
/*
 * Reports the solutions that end by `through`, then forgets what no later one can use. Unless
 * the detector revisits, the lanes must be complete up to `through` plus their lookahead.
 */
void detector_advance(Detector *detector, Moment through);

/* By end, start, id and serial. */
void lane_sort(Lane *lane, bool has_serials);
/* The value from a solution's first start to its last end. */
Span solution_span(const Solution *solution, int slot_count);

static inline Lane *detector_lane(const Detector *detector, int place)
{
    return &detector->lanes[detector->plan->pattern->process_of[place]];
}

static inline Queue *detector_queues(const Detector *detector, const Branch *branch)
{
    return &detector
                ->queues[(branch - detector->plan->branches.items) * detector->plan->slot_count];
}
