/* Chooses the order in which the search fills the slots. */
#include "core/pattern/plan.h"

typedef enum Nearness { TOUCHING, BOUNDED, FAR_AWAY } Nearness;

static SlotSet sources_of(const Branch *branch, int slot, int anchor, SlotSet filled)
{
    return (branch->neighbours[slot] & filled) | SLOT_BIT(anchor);
}

static Nearness nearness(const PatternPlan *plan, const Branch *branch, int slot, SlotSet sources)
{
    Nearness nearest = FAR_AWAY;
    FOR_SLOTS (source, sources) {
        const Reach *reach = branch_reach(plan, branch, slot, (int)source);
        if (reach_back(reach) <= 0 && reach_ahead(reach) <= 0)
            return TOUCHING;
        if (reach_back(reach) != UNBOUNDED)
            nearest = BOUNDED;
    }
    FOR_EACH (pick, plan->picks)
        if ((*pick)->a_slot >= 0 && ((*pick)->slots & ~sources) == SLOT_BIT(slot))
            nearest = BOUNDED;
    return nearest;
}

/*
 * Near slots come first, since they have few candidates. The rest go in slot order, the order
 * of the results, so that the first solution found is the first one wanted.
 */
static int next_slot(const PatternPlan *plan, const Branch *branch, int anchor, SlotSet filled,
                     Nearness *found)
{
    int best = __builtin_ctzll(branch->slots & ~filled);
    *found = FAR_AWAY;
    FOR_SLOTS (slot, branch->slots & ~filled) {
        Nearness near =
            nearness(plan, branch, (int)slot, sources_of(branch, (int)slot, anchor, filled));
        if (near < *found) {
            best = (int)slot;
            *found = near;
        }
    }
    return best;
}

/* Fewer have few enough permutations. */
#define MIN_CROWD 4

static SlotSet crowd_of(const PatternPlan *plan, const Branch *branch, int slot, SlotSet unfilled)
{
    SlotSet crowd = 0;
    FOR_SLOTS (other, unfilled)
        if (plan->pattern->process_of[other] == plan->pattern->process_of[slot] &&
            (branch->implied[slot * plan->slot_count + other] & ALLEN_EQUALS))
            crowd |= SLOT_BIT(other);
    return slot_set_size(crowd) >= MIN_CROWD ? crowd : 0;
}

static Step make_step(const PatternPlan *plan, const Branch *branch, int slot, int anchor,
                      SlotSet before)
{
    Step step = {.slot = slot, .sources = sources_of(branch, slot, anchor, before)};
    SlotSet filled = before | SLOT_BIT(slot);
    step.unfilled = branch->slots & ~before;
    step.crowd = crowd_of(plan, branch, slot, step.unfilled);

    FOR_SLOTS (other, before)
        if (plan->pattern->process_of[other] == plan->pattern->process_of[slot])
            step.twins |= SLOT_BIT(other);
    FOR_EACH (constraint, branch->constraints)
        if (((*constraint)->slots & ~before) == SLOT_BIT(slot))
            PUSH(step.checks) = *constraint;
    FOR_EACH (absence, branch->absences)
        if (!(absence->slots & ~filled) && (!before || absence->slots & ~before))
            PUSH(step.absences) = absence;
    SlotSet unknown = branch->slots & ~filled;
    step.prefix = unknown ? __builtin_ctzll(unknown) : plan->slot_count;
    return step;
}

static int *order_outwards(const Branch *branch, int anchor)
{
    int *order = NEW_ARRAY(int, branch->size);
    int count = 0;
    SlotSet seen = 0;
    for (SlotSet ring = SLOT_BIT(anchor); ring;) {
        SlotSet beyond = 0;
        FOR_SLOTS (slot, ring) {
            order[count++] = (int)slot;
            beyond |= branch->neighbours[slot];
        }
        seen |= ring;
        ring = beyond & ~seen ? beyond & ~seen : branch->slots & ~seen;
    }
    return order;
}

void branch_plan_routes(const PatternPlan *plan, Branch *branch)
{
    branch->is_tight = true;
    FOR_SLOTS (anchor_slot, branch->slots) {
        int anchor = (int)anchor_slot;
        Route route = {NEW_ARRAY(Step, branch->size), true, order_outwards(branch, anchor)};
        SlotSet filled = 0;
        host_check_interrupts();
        for (int depth = 0; depth < branch->size; depth++) {
            Nearness near = TOUCHING;
            int slot = depth == 0 ? anchor : next_slot(plan, branch, anchor, filled, &near);
            route.steps[depth] = make_step(plan, branch, slot, anchor, filled);
            route.is_tight &= near == TOUCHING;
            filled |= SLOT_BIT(slot);
        }
        branch->routes[anchor] = route;
        branch->is_tight &= route.is_tight;
    }
}
