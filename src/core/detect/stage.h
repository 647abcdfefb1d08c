/* What the stages of the detector share. README.md says which stage writes what. */
#pragma once

#include "core/detect/candidates.h"
#include "core/detect/judge.h"
#include "core/shape/producer.h"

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
} DetectorOptions;

typedef struct DetectorStats {
    int64_t intervals; /* that a search has seen */
    int64_t head_comparisons;
    int64_t candidates;  /* tried by the search */
    int64_t most_kept;   /* intervals, after retiring */
    int64_t *rejected;   /* indexed by a constraint's origin, which may be negative */
    bool left_undecided; /* ongoing intervals or rows to come withheld a solution */
} DetectorStats;

/* For absence and pick: all intervals of a process, whatever slots they can still fill. */
typedef struct Witnesses {
    Candidates everything;
    Moment keep_from; /* while retiring */
} Witnesses;

typedef struct Detector {
    const PatternPlan *plan;
    DetectorOptions options;
    Lane *lanes; /* the producer's */

    /* Its owner can set these. They hold over all keys. */
    int64_t solutions_left;
    int64_t max_candidates; /* to try more is an error */
    DetectorStats stats;

    /* How far the key has come. */
    Moment next_end;        /* solutions that end before this have been reported */
    Moment first_unsettled; /* during a search: more solutions may yet end from here on */
    bool is_finished;
    int kept_count;

    /* Made anew from the lanes for each search. */
    Candidates *queues;   /* [branch * slot_count + slot] */
    Witnesses *witnesses; /* by process */
    Judge judge;
    struct PickTable *picks;
    struct Search *search;
} Detector;

typedef uint32_t Outcome; /* 0: it certainly holds */
enum {
    OUTCOME_NO = 1,
    OUTCOME_DOUBT = 2,    /* true times decide */
    OUTCOME_UNPROVEN = 4, /* with DOUBT: it may not even be possible */
    OUTCOME_ONGOING = 8,  /* with DOUBT: an interval that hasn't ended is part of the cause */
    OUTCOME_PENDING = 16, /* rows to come decide */
};

static inline Outcome interval_outcome(const TimeInterval *interval)
{
    if (!(interval->flags & INTERVAL_DOUBTFUL))
        return 0;
    return OUTCOME_DOUBT | (interval_is_unfinished(interval) ? OUTCOME_ONGOING : 0);
}

static inline Lane *detector_lane(const Detector *detector, int place)
{
    return &detector->lanes[detector->plan->pattern->process_of[place]];
}

static inline Candidates *detector_queues(const Detector *detector, const Branch *branch)
{
    return &detector
                ->queues[(branch - detector->plan->branches.items) * detector->plan->slot_count];
}

static inline Witnesses *detector_witnesses(const Detector *detector, int place)
{
    return &detector->witnesses[detector->plan->pattern->process_of[place]];
}

#define FOR_WINDOW(index, queue, window)                                                           \
    for (int index = candidates_first_ending_from(queue, (window).min_end);                        \
         ((index) = candidates_next_starting_by(queue, index, (window).max_start)) <               \
         (queue)->entries.count;                                                                   \
         (index)++)

/* Stands for all intervals that the lane may yet get. */
static inline TimeInterval unseen_interval(const Lane *lane)
{
    Moment from = moment_floor(moment_widen(lane->horizon));
    return (TimeInterval){.span = {from, MOMENT_FUTURE, from, MOMENT_FUTURE},
                          .id = NO_ID,
                          .flags = INTERVAL_UNSEEN | INTERVAL_OPEN | INTERVAL_DOUBTFUL |
                                   INTERVAL_MAY_BE_INSTANT};
}

static inline bool may_get_more(const Lane *lane, Moment max_start)
{
    return lane->supply != SUPPLY_ENDED && lane->horizon <= max_start;
}
