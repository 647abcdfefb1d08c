#include "core/detect/judge.h"

typedef struct Question {
    const SlotConstraint *const *constraints;
    int count;
    bool negated;
    SlotSet slots;
} Question;

static bool ask_solver(Judge *judge, const Question *question)
{
    solver_begin(judge->solver, question->slots, judge->spans);
    for (int i = 0; i < question->count; i++) {
        const Logic *logic = question->constraints[i]->logic;
        if (question->count == 1 || logic_estimate(logic, judge->spans) != VERDICT_YES)
            solver_require(judge->solver, logic, question->negated);
    }
    Verdict verdict = solver_finish(judge->solver);
    judge->gave_up |= verdict == VERDICT_MAYBE;
    return verdict != VERDICT_NO;
}

/* Tries each interval that may be either as an instant, and as a period. */
static bool ask_for_each_kind(Judge *judge, const Question *question, SlotSet undecided)
{
    FOR_SLOTS (slot, undecided) {
        const TimeInterval *vague = judge_interval(judge, (int)slot);
        if (!(vague->flags & INTERVAL_MAY_BE_INSTANT))
            continue;
        SlotSet rest = undecided & ~(SLOT_BIT(slot) | (SLOT_BIT(slot) - 1));
        TimeInterval kind = {0};
        judge->spans[slot] = &kind.span;
        span_make_instant(vague->span.start_lo, vague->span.start_hi, &kind.span);
        bool found = ask_for_each_kind(judge, question, rest) ||
                     (span_make_period(vague->span, &kind.span) == SPAN_VALID &&
                      ask_for_each_kind(judge, question, rest));
        judge->spans[slot] = &vague->span;
        return found;
    }
    return ask_solver(judge, question);
}

static bool is_vague(const Judge *judge, const SlotConstraint *constraint)
{
    return judge->has_vague && (judge_flags(judge, constraint->slots) & INTERVAL_MAY_BE_INSTANT);
}

static Verdict judge_bare(const Judge *judge, const SlotConstraint *constraint)
{
    return allen_judge(
        allen_relate(judge->spans[constraint->a_slot], judge->spans[constraint->b_slot]),
        constraint->relations);
}

bool judge_is_certain(Judge *judge, const SlotConstraint *constraint)
{
    if (constraint->condition && judge_condition(judge, constraint) != VERDICT_YES)
        return false;
    if (!is_vague(judge, constraint)) {
        if (constraint->is_conjunction)
            return false;
        if (constraint->is_bare)
            return judge_bare(judge, constraint) == VERDICT_YES;
    }
    return !ask_for_each_kind(judge, &(Question){&constraint, 1, true, constraint->slots},
                              constraint->slots);
}

bool judge_is_possible(Judge *judge, const SlotConstraint *const *constraints, int count)
{
    /* What is certain holds for any choice, so only the rest need agree on one. */
    Question question = {constraints, count, false, 0};
    const SlotConstraint *unproven = NULL;
    int unproven_count = 0;
    for (int i = 0; i < count; i++) {
        if (judge_estimate(judge, constraints[i]) != VERDICT_YES) {
            unproven = constraints[i];
            unproven_count++;
            question.slots |= unproven->slots;
        }
    }
    if (unproven_count == 1) {
        if (unproven->is_bare && !is_vague(judge, unproven))
            return judge_bare(judge, unproven) != VERDICT_NO;
        question.constraints = &unproven;
        question.count = 1;
    }
    return unproven_count == 0 || ask_for_each_kind(judge, &question, question.slots);
}

Span judge_extent(const Span *const *spans, Operand operand)
{
    Span starts = SPAN_EMPTY_HULL;
    Span ends = SPAN_EMPTY_HULL;
    FOR_SLOTS (slot, operand.starts)
        span_extend(&starts, spans[slot]);
    FOR_SLOTS (slot, operand.ends)
        span_extend(&ends, spans[slot]);
    return (Span){starts.start_lo, starts.start_hi, ends.end_lo, ends.end_hi};
}
