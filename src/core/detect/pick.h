/* `first` and `last`, whose verdict depends on the rivals of an interval. */
#pragma once

#include "core/detect/stage.h"

struct PickTable *picks_new(const PatternPlan *plan);
void picks_prepare(Detector *detector);
void picks_narrow(const Detector *detector, const Step *step, Window *window);
/* Whether a has made its last choice, and that ends before `keep_from`. */
bool pick_is_spent(const Detector *detector, const SlotConstraint *pick, const TimeInterval *a,
                   Moment keep_from);
Outcome constraint_outcome_in_full(Detector *detector, const SlotConstraint *constraint,
                                   Verdict estimate);

static inline Outcome constraint_outcome(Detector *detector, const SlotConstraint *constraint)
{
    Verdict estimate = judge_estimate(&detector->judge, constraint);
    if (estimate == VERDICT_NO)
        return OUTCOME_NO;
    if (estimate == VERDICT_YES && constraint->pick == PICK_ALL)
        return 0;
    return constraint_outcome_in_full(detector, constraint, estimate);
}
