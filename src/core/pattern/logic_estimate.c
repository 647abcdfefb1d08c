/* Evaluates logic on given values, atom by atom. */
#include "core/pattern/logic.h"

Duration atom_limit(const Logic *atom, const Span *const *spans)
{
    if (atom->kind == NODE_DIFFERENCE)
        return atom->limit;
    int left = POINT_IS_END(atom->left) && span_is_instant(spans[POINT_SLOT(atom->left)]);
    int right = POINT_IS_END(atom->right) && span_is_instant(spans[POINT_SLOT(atom->right)]);
    return atom->kind == NODE_BEFORE ? (left < right) - 1 : -(left > right);
}

static Verdict estimate_atom(const Logic *atom, const Span *const *spans)
{
    const Span *left = spans[POINT_SLOT(atom->left)];
    const Span *right = spans[POINT_SLOT(atom->right)];
    bool left_end = POINT_IS_END(atom->left);
    bool right_end = POINT_IS_END(atom->right);
    Wide least = 0;
    Wide greatest = 0;

    if (POINT_SLOT(atom->left) != POINT_SLOT(atom->right)) {
        least = moment_difference(left_end ? left->end_lo : left->start_lo,
                                  right_end ? right->end_hi : right->start_hi);
        greatest = moment_difference(left_end ? left->end_hi : left->start_hi,
                                     right_end ? right->end_lo : right->start_lo);
    } else if (left_end != right_end) {
        least = left_end ? span_least_duration(left) : -span_greatest_duration(left);
        greatest = left_end ? span_greatest_duration(left) : -span_least_duration(left);
    }
    Duration limit = atom_limit(atom, spans);
    return (Verdict)((least <= limit) + (greatest <= limit));
}

Verdict logic_estimate(const Logic *logic, const Span *const *spans)
{
    if (node_is_atom(logic))
        return estimate_atom(logic, spans);

    Verdict decisive = logic->kind == NODE_ALL ? VERDICT_NO : VERDICT_YES;
    Verdict result = VERDICT_YES - decisive;
    FOR_CHILDREN (child, logic) {
        Verdict verdict =
            node_is_atom(child) ? estimate_atom(child, spans) : logic_estimate(child, spans);
        if (verdict == decisive)
            return verdict;
        if (verdict == VERDICT_MAYBE)
            result = verdict;
    }
    return result;
}
