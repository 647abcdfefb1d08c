#include "core/flow/cooldown.h"

static void cool(Steps *steps, Draft *draft)
{
    const Duration cooldown = steps->shaping->cooldown;
    const Span *span = &draft->interval.span;
    bool may_be_far = false;
    int near = 0;
    FOR_EACH (last, steps->last_kept) {
        bool is_none = last->start_hi == MOMENT_PAST && last->end_hi == MOMENT_PAST;
        may_be_far |= is_none || moment_difference(span->start_hi, last->start_lo) >= cooldown;
        if (!is_none && moment_difference(span->start_lo, last->start_hi) < cooldown)
            steps->last_kept.items[near++] = *last;
    }
    steps->last_kept.count = near;
    if (!may_be_far) {
        draft->fate = FATE_DROPPED;
        return;
    }
    /* All that are too old to matter count as none. */
    if (draft->fate == FATE_DOUBTFUL)
        PUSH(steps->last_kept) = span_exact(MOMENT_PAST, MOMENT_PAST);
    PUSH(steps->last_kept) = *span;
    if (near > 0)
        draft->fate = FATE_DOUBTFUL;
}

static int compare_drafts(const void *left, const void *right, void *ids)
{
    const TimeInterval *a = &((const Draft *)left)->interval;
    const TimeInterval *b = &((const Draft *)right)->interval;
    int order = span_compare(&a->span, &b->span);
    return order != 0 ? order : id_compare(ids, a->id, b->id);
}

/* The drafts from `first` on that start together. NULL if their order or fates are not yet known.
 */
static Draft *end_of_ties(const Steps *steps, Draft *first, bool *is_final)
{
    Draft *end = first;
    int rivals = 0;
    *is_final = true;
    for (; end <= &LAST(steps->drafts) && end->uncut.span.start_lo == first->uncut.span.start_lo;
         end++) {
        if (end->fate == FATE_UNDECIDED)
            return NULL;
        rivals += end->fate != FATE_DROPPED;
        *is_final &= end->is_final;
    }
    bool may_get_more =
        !steps->extent.is_finished && interval_start(&first->uncut) >= steps->unseen_from;
    return may_get_more || (rivals > 1 && !*is_final) ? NULL : end;
}

void cooldown_run(Steps *steps)
{
    for (int index = 0; index < steps->drafts.count;) {
        Draft *first = &steps->drafts.items[index];
        bool is_final;
        if (first->is_cooled || steps->shaping->cooldown == 0) {
            first->is_cooled = first->fate != FATE_UNDECIDED;
            index++;
            continue;
        }
        Draft *end = end_of_ties(steps, first, &is_final);
        if (!end)
            return;
        if (is_final && end - first > 1)
            host_sort(first, end - first, sizeof(Draft), compare_drafts, &steps->base->shaper.ids);
        for (Draft *draft = first; draft < end; draft++, index++) {
            if (draft->fate != FATE_DROPPED)
                cool(steps, draft);
            draft->is_cooled = true;
        }
    }
}
