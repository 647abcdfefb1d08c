/* Whether constraints hold for the intervals now in the slots. */
#pragma once

#include "core/flow/condition.h"
#include "core/pattern/plan.h"

typedef struct Judge {
    const Span *spans[MAX_SLOTS]; /* each is the first member of an TimeInterval */
    const Lane *lanes;
    Solver *solver;
    bool has_vague; /* some interval may be an instant or a period */
    bool gave_up;   /* the solver ran out of steps */
} Judge;

static inline const TimeInterval *judge_interval(const Judge *judge, int slot)
{
    return (const TimeInterval *)judge->spans[slot];
}

static inline uint32_t judge_flags(const Judge *judge, SlotSet slots)
{
    uint32_t flags = 0;
    FOR_SLOTS (slot, slots)
        flags |= judge_interval(judge, (int)slot)->flags;
    return flags;
}

static inline Verdict judge_condition(const Judge *judge, const SlotConstraint *constraint)
{
    return condition_judge(constraint->condition, judge->lanes,
                           judge_interval(judge, constraint->a_slot),
                           judge_interval(judge, constraint->b_slot));
}

/* Cheap. Yes and no are right; maybe could be any of the three. */
static inline Verdict judge_estimate(const Judge *judge, const SlotConstraint *constraint)
{
    if (constraint->is_bare) {
        const Span *a = judge->spans[constraint->a_slot];
        const Span *b = judge->spans[constraint->b_slot];
        if (((a->start_lo ^ a->start_hi) | (a->end_lo ^ a->end_hi) | (b->start_lo ^ b->start_hi) |
             (b->end_lo ^ b->end_hi)) == 0)
            return allen_relate_exact(a->start_lo, a->end_lo, b->start_lo, b->end_lo) &
                           constraint->relations
                       ? VERDICT_YES
                       : VERDICT_NO;
    }
    Verdict verdict =
        judge->has_vague && (judge_flags(judge, constraint->slots) & INTERVAL_MAY_BE_INSTANT)
            ? VERDICT_MAYBE
            : logic_estimate(constraint->logic, judge->spans);
    return constraint->condition && verdict != VERDICT_NO
               ? (Verdict)min64(verdict, judge_condition(judge, constraint))
               : verdict;
}

/* For a constraint whose estimate is maybe: whether it holds for every choice of true times. */
bool judge_is_certain(Judge *judge, const SlotConstraint *constraint);
/* Whether one choice of true times satisfies them all. */
bool judge_is_possible(Judge *judge, const SlotConstraint *const *constraints, int count);
/* The extent of an operand, as bounds for windows. */
Span judge_extent(const Span *const *spans, Operand operand);
