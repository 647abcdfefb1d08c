/* What a pattern implies, and whether it can hold at all. */
#include "core/pattern/plan.h"

/* Indexed by origin. */
typedef struct Ignored {
    bool origins[MAX_CLAUSES - ORIGIN_WITHIN];
} Ignored;

static bool is_ignored(const Ignored *ignored, const SlotConstraint *constraint)
{
    return ignored->origins[constraint->origin - ORIGIN_WITHIN];
}

static void narrow(Allen *implied, int size, int a, int b, Allen relations)
{
    implied[a * size + b] &= relations;
    implied[b * size + a] &= allen_converse(relations);
}

/* Allen's path consistency. False if some pair is left without a relation. */
static bool propagate(Allen *implied, int size, SlotSet slots)
{
    for (bool changed = true; changed;) {
        changed = false;
        FOR_SLOTS (via, slots) {
            host_check_interrupts();
            FOR_SLOTS (a, slots) {
                FOR_SLOTS (b,
                           implied[a * size + via] == ALLEN_ANY ? 0 : slots & (SLOT_BIT(a) - 1)) {
                    Allen before = implied[a * size + b];
                    narrow(implied, size, (int)a, (int)b,
                           allen_compose(implied[a * size + via], implied[via * size + b]));
                    if (implied[a * size + b] == ALLEN_NONE)
                        return false;
                    changed |= implied[a * size + b] != before;
                }
            }
        }
    }
    return true;
}

static bool can_hold(const PatternPlan *plan, const Branch *branch, const Ignored *ignored,
                     Solver *solver)
{
    int size = plan->slot_count;
    for (int cell = 0; cell < size * size; cell++)
        branch->implied[cell] = cell % (size + 1) == 0 ? ALLEN_EQUALS : ALLEN_ANY;

    solver_begin(solver, branch->slots, NULL);
    FOR_EACH (each, branch->constraints) {
        const SlotConstraint *constraint = *each;
        if (is_ignored(ignored, constraint))
            continue;
        solver_require(solver, constraint->logic, false);
        if (constraint->a_slot >= 0 && constraint->b_slot >= 0)
            narrow(branch->implied, size, constraint->a_slot, constraint->b_slot,
                   constraint->relations);
    }
    return propagate(branch->implied, size, branch->slots) && solver_finish(solver) != VERDICT_NO;
}

bool branch_imply(const PatternPlan *plan, Branch *branch, Solver *solver)
{
    branch->implied = NEW_ARRAY(Allen, plan->slot_count * plan->slot_count);
    return can_hold(plan, branch, &(Ignored){{false}}, solver);
}

static char *describe_origin(const Pattern *pattern, int origin)
{
    if (origin == ORIGIN_WITHIN)
        return host_format("within '%s'", host_print_duration(pattern->within));
    if (origin == ORIGIN_EXPRESSION)
        return pattern_print_expression(pattern);
    return pattern_print_clause(pattern, &pattern->clauses.items[origin]);
}

static bool some_branch_can_hold(const PatternPlan *plan, const Ignored *ignored, Solver *solver)
{
    FOR_EACH (branch, plan->branches)
        if (can_hold(plan, branch, ignored, solver))
            return true;
    return false;
}

/* Alternatives times clauses. With more, tracing a clash would take many seconds. */
#define MAX_TRACED 2048

/* Leaves out one clause after another, as long as the rest still cannot hold. */
char *plan_describe_clash(const PatternPlan *plan, Solver *solver)
{
    Ignored ignored = {{false}};
    char *text = NULL;
    int count = 0;

    /* A clash that only the network of bounds has found cannot be traced to clauses. */
    bool is_traceable = plan->branches.count * plan->pattern->clauses.count <= MAX_TRACED &&
                        !some_branch_can_hold(plan, &ignored, solver);
    for (int origin = plan->pattern->clauses.count - 1; is_traceable && origin >= ORIGIN_WITHIN;
         origin--) {
        bool *ignore = &ignored.origins[origin - ORIGIN_WITHIN];
        *ignore = true;
        *ignore = !some_branch_can_hold(plan, &ignored, solver);
        if (*ignore)
            continue;
        char *part = describe_origin(plan->pattern, origin);
        text = count++ > 0 ? host_format("\"%s\", %s", part, text) : host_format("\"%s\"", part);
    }
    if (count == 0)
        return host_format("Its clauses and bounds contradict each other.");
    return host_format(count > 1 ? "These clauses clash: %s." : "This clause is impossible: %s.",
                       text);
}
