#include "core/pattern/plan.h"

static void link_slots(Branch *branch)
{
    FOR_EACH (constraint, branch->constraints)
        if ((*constraint)->origin != ORIGIN_WITHIN)
            FOR_SLOTS (slot, (*constraint)->slots)
                branch->neighbours[slot] |= (*constraint)->slots & ~SLOT_BIT(slot);

    FOR_SLOTS (b, branch->slots) {
        FOR_SLOTS (a, branch->neighbours[b] & (SLOT_BIT(b) - 1)) {
            Link link = {(int)a, (int)b, {0}};
            FOR_EACH (constraint, branch->constraints)
                if ((*constraint)->slots == (SLOT_BIT(a) | SLOT_BIT(b)))
                    PUSH(link.constraints) = *constraint;
            PUSH(branch->links) = link;
        }
    }
}

/* `known` keeps the network of each set of relations, since the same few recur. */
static void add_implied(const PatternPlan *plan, const Branch *branch, Network *network,
                        Network *known)
{
    FOR_SLOTS (a, branch->slots) {
        FOR_SLOTS (b, branch->slots & (SLOT_BIT(a) - 1)) {
            Allen relations = branch->implied[a * plan->slot_count + b];
            if (!known[relations].bounds)
                known[relations] = network_of_pair(logic_for_relations(relations));
            network_add_pair(network, &known[relations], (Operand){SLOT_BIT(a), SLOT_BIT(a)},
                             (Operand){SLOT_BIT(b), SLOT_BIT(b)});
        }
    }
}

static bool measure_branch(const PatternPlan *plan, Branch *branch, Network *known)
{
    int size = plan->slot_count;
    Network network = network_new(size);
    FOR_EACH (constraint, branch->constraints)
        network_add_pair(&network, &(*constraint)->pair, (*constraint)->a, (*constraint)->b);
    if (known && branch->size > 2)
        add_implied(plan, branch, &network, known);
    bool possible = network_close(&network);

    branch->reach = NEW_ARRAY(Reach, size * size);
    branch->can_end_last = branch->slots;
    FOR_SLOTS (target, possible ? branch->slots : 0) {
        FOR_SLOTS (source, branch->slots) {
            branch->reach[target * size + source] =
                network_reach(&network, (int)target, (int)source);
            /* Of slots that end together, the first counts as the last to end. */
            Allen not_last = ALLEN_ENDS_EARLIER | (source < target ? ALLEN_ENDS_TOGETHER : 0);
            if (!(branch->implied[target * size + source] & ~not_last))
                branch->can_end_last &= ~SLOT_BIT(target);
        }
    }
    host_free(network.bounds);
    return possible;
}

static void look_ahead(PatternPlan *plan, int place, Duration distance)
{
    Duration *lookahead = &plan->lookahead[plan->pattern->process_of[place]];
    *lookahead = max64(*lookahead, distance);
}

static void measure_lookahead(PatternPlan *plan)
{
    FOR_EACH (branch, plan->branches) {
        FOR_EACH (absence, branch->absences) {
            Duration distance = UNBOUNDED;
            Operand source;
            FOR_EACH (row, absence->rows)
                distance = min64(distance, reach_ahead(absence_reach(absence, *row, &source)));
            look_ahead(plan, absence->place, distance);
        }
    }
    FOR_EACH (each, plan->picks) {
        const SlotConstraint *pick = *each;
        if (plan_may_lack(plan, pick->a_slot))
            look_ahead(plan, pick->b_slot, UNBOUNDED);
        else if (pick->pick == PICK_LAST || plan_may_lack(plan, pick->b_slot))
            look_ahead(plan, pick->b_slot, reach_ahead(&pick->to_b));
    }
}

PatternPlan *plan_compile(const Pattern *pattern)
{
    pattern_check(pattern);

    PatternPlan *plan = NEW(PatternPlan);
    Solver *solver = solver_new();
    Network *known = pattern->slot_count > 2 ? NEW_ARRAY(Network, ALLEN_ANY + 1) : NULL;
    bool possible[MAX_BRANCHES] = {false};
    bool any_possible = false;
    plan->pattern = pattern;
    plan->slot_count = pattern->slot_count;
    plan_expand(plan, solver);

    for (int i = 0; i < plan->branches.count; i++) {
        Branch *branch = &plan->branches.items[i];
        possible[i] = branch_imply(plan, branch, solver) && measure_branch(plan, branch, known);
        any_possible |= possible[i];
    }
    host_free(known);
    if (!any_possible)
        plan->clash = plan_describe_clash(plan, solver);
    solver_free(solver);

    int kept = 0;
    for (int i = 0; i < plan->branches.count; i++)
        if (possible[i])
            plan->branches.items[kept++] = plan->branches.items[i];
    plan->branches.count = kept;

    FOR_EACH (branch, plan->branches) {
        link_slots(branch);
        branch_plan_routes(plan, branch);
    }
    measure_lookahead(plan);
    plan->processes = pattern_members(pattern);
    FOR_SLOTS (place, pattern->may_lack)
        plan->witnesses |= SLOT_BIT(pattern->process_of[place]);
    FOR_EACH (pick, plan->picks)
        plan->witnesses |= SLOT_BIT(pattern->process_of[(*pick)->b_slot]);
    return plan;
}

bool plan_has_keyless_branch(const PatternPlan *plan)
{
    const Pattern *pattern = plan->pattern;
    SlotSet keyed = 0;
    for (int slot = 0; slot < plan->slot_count; slot++)
        keyed |= pattern->processes.items[pattern->process_of[slot]].keyed ? SLOT_BIT(slot) : 0;
    FOR_EACH (branch, plan->branches)
        if (keyed && !(branch->slots & keyed))
            return true;
    return false;
}
