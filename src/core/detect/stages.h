/* The stages of detector_advance. */
#pragma once

#include "core/detect/detector.h"

/* prune.c */

/*
 * Whether x can be dropped when it stands in `actual` to the head y of another queue: neither y
 * nor, given how y relates to its successors, any of them can stand in a wanted relation.
 */
static inline bool prohibits(Allen actual, Allen wanted, Allen succession)
{
    return !((actual | allen_compose(actual, succession)) & wanted);
}

void prune_branch(Detector *detector, const Branch *branch);
/* Whether every slot linked to this one has a candidate left for the interval, or can get one. */
bool prune_has_partners(Detector *detector, const Branch *branch, int slot,
                        const TimeInterval *interval);

/* witness.c: absence and pick, which depend on intervals outside the solution. */

typedef uint32_t Outcome; /* 0: it certainly holds */
enum {
    OUTCOME_NO = 1,
    OUTCOME_DOUBT = 2,    /* true times decide */
    OUTCOME_UNPROVEN = 4, /* with DOUBT: it may not even be possible */
    OUTCOME_ONGOING = 8,  /* with DOUBT: an interval that hasn't ended is part of the cause */
    OUTCOME_PENDING = 16, /* rows to come decide */
};

void picks_prepare(Detector *detector);
void picks_narrow(const Detector *detector, const Step *step, Window *window);
/* Whether a has made its last choice, and that ends before `keep_from`. */
bool pick_is_spent(const Detector *detector, const SlotConstraint *pick, const TimeInterval *a,
                   Moment keep_from);
Outcome constraint_outcome_in_full(Detector *detector, const SlotConstraint *constraint,
                                   Verdict estimate);
Outcome absence_outcome(Detector *detector, const Absence *absence);

static inline Outcome constraint_outcome(Detector *detector, const SlotConstraint *constraint)
{
    Verdict estimate = judge_estimate(&detector->judge, constraint);
    if (estimate == VERDICT_NO)
        return OUTCOME_NO;
    if (estimate == VERDICT_YES && constraint->pick == PICK_ALL)
        return 0;
    return constraint_outcome_in_full(detector, constraint, estimate);
}

static inline Outcome interval_outcome(const TimeInterval *interval)
{
    if (!(interval->flags & INTERVAL_DOUBTFUL))
        return 0;
    return OUTCOME_DOUBT | (interval_is_unfinished(interval) ? OUTCOME_ONGOING : 0);
}

/* anchors.c */

typedef struct Anchors {
    const Entry *next;
    const Entry *end;
} Anchors;

/* The entries of a slot that end at `next_end` or later, and may complete a solution. */
Anchors anchors_of_slot(const Detector *detector, const Branch *branch, int slot);

/* search.c */

Search *search_new(Detector *detector);
/*
 * Searches the ends from `next_end` to `through`. Ends from `unsettled` on may yet get more
 * solutions. Returns the first end at which rows to come can change the answer.
 */
Moment search_ends(Detector *detector, Moment through, Moment unsettled);

/* retire.c */

void retire_intervals(Detector *detector);
