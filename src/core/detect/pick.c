#include "core/detect/pick.h"

/* What a pick has chosen, among the intervals now in the lanes. */
typedef struct PickTable {
    VECTOR(const TimeInterval *) choice; /* for each a */
    VECTOR(Window) choosers;             /* for each b: where the a that chose it lie */
    Window unsettled;                    /* where those lie that rows to come can affect */
} PickTable;

/* Whether the pick would take `b` rather than `other`. Of identical ones, it takes the first. */
static bool is_preferred(const Detector *detector, const SlotConstraint *pick,
                         const TimeInterval *b, const TimeInterval *other)
{
    int order = span_compare(&b->span, &other->span);
    if (order == 0)
        order = id_compare(&detector_lane(detector, pick->b_slot)->ids, b->id, other->id);
    return order == 0 ? b < other : (order < 0) == (pick->pick == PICK_FIRST);
}

/* An open end can change the order of two that start together. */
static bool stays_preferred(const Detector *detector, const SlotConstraint *pick,
                            const TimeInterval *b, const TimeInterval *other)
{
    if (other->flags & INTERVAL_UNSEEN)
        return pick->pick == PICK_FIRST && b->span.start_hi < other->span.start_lo;
    if (((b->flags | other->flags) & INTERVAL_OPEN) &&
        span_compare_starts(&b->span, &other->span) == 0) {
        const TimeInterval *earlier = pick->pick == PICK_FIRST ? b : other;
        return earlier->span.end_hi < (earlier == b ? other : b)->span.end_lo;
    }
    return is_preferred(detector, pick, b, other);
}

/* Puts the interval in b's slot, unless a has it. */
static Verdict estimate_rival(Judge *judge, const SlotConstraint *pick, const TimeInterval *rival)
{
    FOR_SLOTS (slot, pick->a.starts | pick->a.ends)
        if (judge_interval(judge, (int)slot) == rival)
            return VERDICT_NO;
    judge->spans[pick->b_slot] = &rival->span;
    return judge_estimate(judge, pick);
}

static Window pick_window(const Judge *judge, const SlotConstraint *pick)
{
    Span a = judge_extent(judge->spans, pick->a);
    return window_from(&pick->to_b, &a);
}

static bool beats_choice(Detector *detector, const SlotConstraint *pick, const TimeInterval *rival,
                         const TimeInterval *choice)
{
    if ((rival->flags & INTERVAL_DOUBTFUL) ||
        (choice && !is_preferred(detector, pick, rival, choice)))
        return false;
    Verdict estimate = estimate_rival(&detector->judge, pick, rival);
    return estimate == VERDICT_YES ||
           (estimate == VERDICT_MAYBE && judge_is_certain(&detector->judge, pick));
}

/* Of the b that certainly meet the row for the a now in the slots, the one that counts, or NULL. */
static const TimeInterval *choose(Detector *detector, const SlotConstraint *pick)
{
    const Candidates *rivals = &detector_witnesses(detector, pick->b_slot)->everything;
    const Entry *entries = rivals->entries.items;
    Window window = pick_window(&detector->judge, pick);
    const TimeInterval *choice = NULL;

    host_check_interrupts();
    if (pick->pick == PICK_FIRST) {
        FOR_WINDOW (index, rivals, window) {
            if (beats_choice(detector, pick, entries[index].interval, choice)) {
                choice = entries[index].interval;
                window.max_start = min64(window.max_start, choice->span.start_hi);
            }
        }
        return choice;
    }
    for (int index = candidates_limit_starting_by(rivals, window.max_start) - 1;
         index >= 0 && entries[index].end >= window.min_end; index--) {
        if (beats_choice(detector, pick, entries[index].interval, choice)) {
            choice = entries[index].interval;
            window.min_end = max64(window.min_end, choice->span.start_hi);
        }
    }
    return choice;
}

static bool has_table(const Detector *detector, const SlotConstraint *pick)
{
    return pick->a_slot >= 0 && !plan_may_lack(detector->plan, pick->a_slot);
}

static const TimeInterval *tabled_choice(const Detector *detector, const SlotConstraint *pick,
                                         const TimeInterval *a)
{
    return detector->picks[pick->pick_index]
        .choice.items[a - detector_lane(detector, pick->a_slot)->intervals.items];
}

static void window_include(Window *window, const TimeInterval *interval)
{
    window->min_end = min64(window->min_end, interval->span.end_hi);
    window->max_start = max64(window->max_start, interval->span.start_lo);
}

static void fill_table(Detector *detector, const SlotConstraint *pick)
{
    static const Window nowhere = {MOMENT_FUTURE, MOMENT_PAST, MOMENT_PAST};
    PickTable *table = &detector->picks[pick->pick_index];
    const Intervals *as = &detector_lane(detector, pick->a_slot)->intervals;
    const Intervals *bs = &detector_lane(detector, pick->b_slot)->intervals;

    table->unsettled = nowhere;
    table->choice.count = table->choosers.count = 0;
    FOR_EACH (b, *bs) {
        PUSH(table->choosers) = nowhere;
        if (b->flags & INTERVAL_OPEN)
            window_include(&table->unsettled, b);
    }
    FOR_EACH (a, *as) {
        detector->judge.spans[pick->a_slot] = &a->span;
        const TimeInterval *choice =
            a->unusable & SLOT_BIT(pick->a_slot) ? NULL : choose(detector, pick);
        PUSH(table->choice) = choice;
        if (choice)
            window_include(&table->choosers.items[choice - bs->items], a);
        if ((a->flags | (choice ? choice->flags : 0)) & INTERVAL_OPEN)
            window_include(&table->unsettled, a);
    }
}

PickTable *picks_new(const PatternPlan *plan)
{
    return NEW_ARRAY(PickTable, plan->picks.count);
}

void picks_prepare(Detector *detector)
{
    FOR_EACH (pick, detector->plan->picks)
        if (has_table(detector, *pick))
            fill_table(detector, *pick);
}

void picks_narrow(const Detector *detector, const Step *step, Window *window)
{
    FOR_EACH (check, step->checks) {
        const SlotConstraint *pick = *check;
        if (pick->pick == PICK_ALL || !has_table(detector, pick))
            continue;
        const PickTable *table = &detector->picks[pick->pick_index];
        const TimeInterval *known =
            judge_interval(&detector->judge, pick->a_slot + pick->b_slot - step->slot);
        const TimeInterval *choice =
            step->slot == pick->b_slot ? tabled_choice(detector, pick, known) : NULL;
        if ((known->flags | (choice ? choice->flags : 0)) & INTERVAL_OPEN)
            continue;

        Window partners = table->unsettled;
        if (choice)
            window_include(&partners, choice);
        else if (step->slot == pick->a_slot) {
            const Window *choosers =
                &table->choosers
                     .items[known - detector_lane(detector, pick->b_slot)->intervals.items];
            partners.min_end = min64(partners.min_end, choosers->min_end);
            partners.max_start = max64(partners.max_start, choosers->max_start);
        }
        window->min_end = max64(window->min_end, partners.min_end);
        window->max_start = min64(window->max_start, partners.max_start);
    }
}

bool pick_is_spent(const Detector *detector, const SlotConstraint *pick, const TimeInterval *a,
                   Moment keep_from)
{
    const TimeInterval *choice =
        has_table(detector, pick) ? tabled_choice(detector, pick, a) : NULL;
    return pick->pick == PICK_FIRST && choice && choice->span.end_hi < keep_from &&
           !(a->flags & INTERVAL_OPEN) && choice->span.end_hi < detector->next_end;
}

static bool may_displace(Detector *detector, const SlotConstraint *pick, const TimeInterval *rival,
                         const TimeInterval *choice)
{
    return rival != choice && !stays_preferred(detector, pick, choice, rival) &&
           estimate_rival(&detector->judge, pick, rival) != VERDICT_NO &&
           judge_is_possible(&detector->judge, &pick, 1);
}

/* Whether rows to come can make the pick take another b. */
static bool choice_is_threatened(Detector *detector, const SlotConstraint *pick,
                                 const TimeInterval *choice)
{
    const Lane *lane = detector_lane(detector, pick->b_slot);
    const Candidates *everything = &detector_witnesses(detector, pick->b_slot)->everything;
    Window window = pick_window(&detector->judge, pick);
    if (pick->pick == PICK_FIRST)
        window.max_start = min64(window.max_start, choice->span.start_hi);
    uint32_t open = judge_flags(&detector->judge, pick->a.starts | pick->a.ends) | choice->flags;
    if (!(open & INTERVAL_OPEN))
        window.min_end = lane->unsettled_from;

    FOR_WINDOW (index, everything, window) {
        const TimeInterval *rival = everything->entries.items[index].interval;
        if (((open | rival->flags) & INTERVAL_OPEN) && may_displace(detector, pick, rival, choice))
            return true;
    }
    TimeInterval unseen = unseen_interval(lane);
    return may_get_more(lane, window.max_start) && may_displace(detector, pick, &unseen, choice);
}

static Outcome pick_outcome(Detector *detector, const SlotConstraint *pick, Outcome row)
{
    Judge *judge = &detector->judge;
    const TimeInterval *b = judge_interval(judge, pick->b_slot);
    if ((row || (b->flags & INTERVAL_DOUBTFUL)) &&
        !(judge_flags(judge, pick->slots) & INTERVAL_OPEN))
        return OUTCOME_NO;

    const TimeInterval *choice =
        has_table(detector, pick)
            ? tabled_choice(detector, pick, judge_interval(judge, pick->a_slot))
            : choose(detector, pick);
    Outcome outcome = OUTCOME_PENDING;
    if (choice == b)
        outcome = choice_is_threatened(detector, pick, b) ? OUTCOME_PENDING : 0;
    else if (choice && stays_preferred(detector, pick, choice, b))
        outcome = OUTCOME_NO;
    judge->spans[pick->b_slot] = &b->span;
    return row | outcome;
}

Outcome constraint_outcome_in_full(Detector *detector, const SlotConstraint *constraint,
                                   Verdict estimate)
{
    Outcome outcome = 0;
    if (estimate == VERDICT_MAYBE && !judge_is_certain(&detector->judge, constraint)) {
        outcome = OUTCOME_DOUBT | OUTCOME_UNPROVEN;
        FOR_SLOTS (slot, constraint->slots)
            if (interval_is_unfinished(judge_interval(&detector->judge, (int)slot)))
                outcome |= OUTCOME_ONGOING;
    }
    return constraint->pick == PICK_ALL ? outcome : pick_outcome(detector, constraint, outcome);
}
