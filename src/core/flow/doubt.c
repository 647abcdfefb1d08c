#include "core/flow/doubt.h"

/* Otherwise a wrong start changes nothing about when it holds. */
static bool judges_whole_intervals(const Steps *steps)
{
    const Shaping *shaping = steps->shaping;
    return shaping->min_duration != 0 || shaping->max_duration != UNBOUNDED ||
           shaping_needs_flow(shaping) || steps->cell->node->expression;
}

Tick doubt_run(Steps *steps)
{
    const Shaping *shaping = steps->shaping;
    const Duration delay = shaping_delay(shaping) + 1;
    const Duration lead = shaping_lead(shaping);
    if (steps->cell->scope->cut == TICK_PAST)
        return TICK_PAST;
    ASSERT(shaping->cooldown == 0);
    const Tick until = max64(steps->base->sure_from, tick_add(steps->extent.sure_from, lead));
    bool is_over = steps->unseen_from > until;
    FOR_EACH (draft, steps->drafts) {
        const Tick start = interval_start(&draft->uncut);
        /* The inputs of its measures say nothing about a draft until they have got as far. */
        const bool awaits_inputs =
            steps->extent.sure_from == TICK_FUTURE && steps->extent.frontier <= start && lead == 0;
        draft->is_in_doubt |= start <= (awaits_inputs ? steps->base->sure_from : until);
        if (!draft->is_in_doubt)
            continue;
        is_over &= draft->is_final;
        if (draft->is_final)
            steps->doubted_until = max64(steps->doubted_until, tick_of(draft->uncut.span.end_hi));
        if (draft->is_final && draft->interval.span.end_hi == MOMENT_FUTURE)
            steps->doubted_until = TICK_FUTURE;
    }
    Tick sure_from = is_over ? tick_add(max64(until, steps->doubted_until), delay) : TICK_FUTURE;
    if (steps->lane)
        steps->lane->sure_from = moment_add(tick_moment(sure_from), shaping->clock_error);
    return judges_whole_intervals(steps) ? sure_from : tick_add(until, 1);
}
