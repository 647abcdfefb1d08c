#include "core/flow/condition.h"

static bool read_side(const ConditionSide *side, const Lane *lane, const TimeInterval *interval,
                      Scalar *fields)
{
    const Span *span = &interval->span;
    if (interval->flags & INTERVAL_UNSEEN)
        return !side->uses_any;
    if ((side->uses_start && span->start_lo != span->start_hi) ||
        (side->uses_finish && span->end_lo != span->end_hi) ||
        (side->uses_measures && (interval->flags & INTERVAL_PROVISIONAL)))
        return false;
    fields[FIELD_START] = scalar_of_integer(span->start_lo);
    fields[FIELD_FINISH] = scalar_of_integer(span->end_lo);
    fields[FIELD_ID] = (Scalar){interval->id, interval->id == NO_ID};
    lane_read_payload(lane, interval, fields + FIELD_PAYLOAD);
    return true;
}

Verdict condition_judge(const Condition *condition, const Lane *lanes, const TimeInterval *a,
                        const TimeInterval *b)
{
    const ConditionSide *sides = condition->sides;
    Scalar fields[2 * FIELDS_OF_SIDE];
    if (!read_side(&sides[0], &lanes[sides[0].process], a, fields) ||
        !read_side(&sides[1], &lanes[sides[1].process], b, fields + FIELDS_OF_SIDE))
        return VERDICT_MAYBE;
    return scalar_is_true(expression_evaluate(condition->expression,
                                              lanes[sides[0].process].evaluator, fields,
                                              a->span.start_lo, false))
               ? VERDICT_YES
               : VERDICT_NO;
}
