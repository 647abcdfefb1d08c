/* What the steps of one process share: its intervals on their way from the base to the lane. */
#pragma once

#include "core/flow/accumulator.h"
#include "core/flow/cell.h"

typedef enum Fate { FATE_UNDECIDED, FATE_KEPT, FATE_DOUBTFUL, FATE_DROPPED } Fate;

typedef struct Draft {
    TimeInterval uncut; /* to the end of the base's interval, until split_by cuts it */
    int64_t merged;
    bool is_pending; /* the base may yet lengthen it */
    bool is_cut;

    /* Split, limited and shifted. Until it is final, only its end can change, and only to a later
     * one. */
    TimeInterval interval;
    bool is_final;
    Fate fate;
    bool is_in_doubt; /* rows before the cut could have made it another */
    bool is_cooled;   /* cooldown has had its say */

    Accumulator *accumulators; /* by input, while it is being measured */
    Scalar *payload;           /* once it is measured */
    bool is_surely_kept;       /* keep_if holds, whatever becomes of its provisional measures */
    bool is_in_lane;
    int bounds_in_track; /* 0 to 2 */
} Draft;

typedef struct TrackEvent {
    Tick at;
    int change;
} TrackEvent;

typedef struct Steps {
    FlowCell *cell;
    const Shaping *shaping;
    Base *base;
    Lane *lane; /* or NULL */
    bool measures;
    Extent extent;        /* of all inputs */
    VECTOR(Draft) drafts; /* by start */
    Tick unseen_from;   /* no draft still to come starts before this, as it is before the shifts */
    Tick swept;         /* the cuts before this are made */
    Tick cuttable_from; /* the least end of the final drafts that rows to come can lengthen, and cut
                         */
    bool has_pending;   /* one of the drafts is */
    Tick first_start;   /* of those that the limits and shifts have left */
    Tick last_start;
    Tick last_end;
    VECTOR(Span) last_kept; /* for cooldown: what it can be, as doubtful ones do or don't exist */
    Tick doubted_until;     /* the last end of a draft that is in doubt, before the shifts */
    int64_t active;
    VECTOR(TrackEvent) events;
} Steps;

static inline Tick interval_start(const TimeInterval *interval)
{
    return tick_of(interval->span.start_lo);
}

/* The least that it can be, without an epsilon. */
static inline Tick interval_finish(const TimeInterval *interval)
{
    return tick_of(interval->span.end_lo);
}

static inline Tick interval_end(const TimeInterval *interval)
{
    return moment_add(interval_finish(interval), (interval->flags & INTERVAL_ENDS_IN_INSTANT) != 0);
}

/* It may be one that can still turn out to be an instant. */
static inline bool interval_is_ongoing(const TimeInterval *interval)
{
    return span_end_is_open(&interval->span);
}

/* Nothing will ever end it. */
static inline bool interval_lasts_forever(const TimeInterval *interval)
{
    return interval_is_ongoing(interval) && !(interval->flags & INTERVAL_OPEN);
}

static inline bool steps_have_splitter(const Steps *steps)
{
    return steps->cell->inputs[STEPS_SPLITTER] != steps->cell->inputs[STEPS_BASE];
}
