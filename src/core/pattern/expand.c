/* Turns clauses and event expressions into constraints on slots: one set for each branch. */
#include "core/pattern/plan.h"

/* One way for a part of the pattern to occur. */
typedef struct Form {
    SlotSet slots;
    Operand extent;
    Constraints constraints;
} Form;

typedef VECTOR(Form) Forms;

typedef struct Expander {
    PatternPlan *plan;
    Solver *solver;
    int origin;
} Expander;

static const Operand first_of_pair = {SLOT_BIT(0), SLOT_BIT(0)};
static const Operand second_of_pair = {SLOT_BIT(1), SLOT_BIT(1)};

static Clause unbounded_clause(Allen relations)
{
    Clause clause = {.relations = relations};
    for (int kind = 0; kind < BOUND_COUNT; kind++)
        clause.bounds[kind] = (Range){-UNBOUNDED, UNBOUNDED};
    return clause;
}

const Logic *logic_for_relations(Allen relations)
{
    Clause clause = unbounded_clause(relations);
    return logic_for_clause(&clause, first_of_pair, second_of_pair);
}

static int only_slot(Operand operand)
{
    return operand.starts == operand.ends && slot_set_size(operand.starts) == 1
               ? __builtin_ctzll(operand.starts)
               : -1;
}

static SlotConstraint *new_constraint(const Expander *expander, Operand a, Operand b,
                                      const Logic *logic, const Logic *on_pair)
{
    SlotConstraint *constraint = NEW(SlotConstraint);
    *constraint = (SlotConstraint){
        .origin = expander->origin,
        .a = a,
        .b = b,
        .slots = a.starts | a.ends | b.starts | b.ends,
        .a_slot = only_slot(a),
        .b_slot = only_slot(b),
        .logic = logic,
        .is_conjunction = logic_is_conjunction(logic),
        .relations = ALLEN_ANY,
        .pair = network_of_pair(on_pair),
    };
    constraint->to_a = network_reach(&constraint->pair, 0, 1);
    constraint->to_b = network_reach(&constraint->pair, 1, 0);
    return constraint;
}

static Allen satisfying_relations(Solver *solver, const Logic *on_pair, Allen candidates)
{
    Allen relations = ALLEN_NONE;
    FOR_SLOTS (relation, candidates) {
        solver_begin(solver, SLOT_BIT(0) | SLOT_BIT(1), NULL);
        solver_require(solver, logic_for_relations(1 << relation), false);
        solver_require(solver, on_pair, false);
        if (solver_finish(solver) != VERDICT_NO)
            relations |= 1 << relation;
    }
    return relations;
}

static const SlotConstraint *relate(const Expander *expander, const Clause *clause, Operand a,
                                    Operand b)
{
    const Logic *on_pair = logic_for_clause(clause, first_of_pair, second_of_pair);
    SlotConstraint *constraint =
        new_constraint(expander, a, b, logic_for_clause(clause, a, b), on_pair);
    Clause plain = unbounded_clause(clause->relations);
    bool only_relations =
        clause->tolerance == 0 && memcmp(clause->bounds, plain.bounds, sizeof(plain.bounds)) == 0;

    constraint->condition = clause->condition;
    constraint->is_bare = only_relations && !clause->where && constraint->a_slot >= 0 &&
                          constraint->b_slot >= 0 && constraint->a_slot != constraint->b_slot;
    constraint->relations =
        only_relations
            ? clause->relations
            : satisfying_relations(expander->solver, on_pair,
                                   clause->tolerance > 0 ? ALLEN_ANY : clause->relations);
    constraint->pick = clause->pick;
    if (clause->pick != PICK_ALL) {
        constraint->pick_index = expander->plan->picks.count;
        PUSH(expander->plan->picks) = constraint;
    }
    return constraint;
}

static void bound_forms(const Expander *expander, Forms *forms, Duration within)
{
    if (within == UNBOUNDED)
        return;
    const Logic *on_pair = logic_for_within(first_of_pair, within);
    FOR_EACH (form, *forms)
        PUSH(form->constraints) = new_constraint(expander, form->extent, (Operand){0},
                                                 logic_for_within(form->extent, within), on_pair);
}

static void add_form(Forms *forms, Form form)
{
    if (forms->count == MAX_BRANCHES)
        RAISE(FAULT_LIMIT,
              host_format("pattern has more than %d combinations of alternatives", MAX_BRANCHES),
              .hint = "Put alternatives that are sources of the same kind into one process. Each "
                      "optional process doubles them.");
    host_check_interrupts();
    PUSH(*forms) = form;
}

static Form join(const Form *left, const Form *right)
{
    Form form = {
        left->slots | right->slots,
        {left->extent.starts | right->extent.starts, left->extent.ends | right->extent.ends},
        {0}};
    FOR_EACH (constraint, left->constraints)
        PUSH(form.constraints) = *constraint;
    FOR_EACH (constraint, right->constraints)
        PUSH(form.constraints) = *constraint;
    return form;
}

/* Every combination of a left and a right form; with a clause, related by it. */
static Forms combine(const Expander *expander, const Forms *lefts, const Forms *rights,
                     const Clause *clause, bool is_sequence)
{
    Forms forms = {0};
    FOR_EACH (left, *lefts) {
        FOR_EACH (right, *rights) {
            add_form(&forms, join(left, right));
            Operand a = left->extent;
            Operand b = right->extent;
            if (is_sequence) {
                /* Only the inner endpoints matter, so `a ; b ; c` relates pairs of slots. */
                LAST(forms).extent = (Operand){a.starts, b.ends};
                a.starts = a.ends;
                b.ends = b.starts;
            }
            if (clause)
                PUSH(LAST(forms).constraints) = relate(expander, clause, a, b);
        }
    }
    return forms;
}

static Forms forms_of_slots(SlotSet slots)
{
    Forms forms = {0};
    add_form(&forms, (Form){slots, {slots, slots}, {0}});
    return forms;
}

static Forms expand_event(const Expander *expander, const Event *event)
{
    host_check_stack();
    Forms forms = event->kind == EVENT_NAME ? forms_of_slots(SLOT_BIT(event->slot))
                                            : expand_event(expander, event->left);
    if (event->kind != EVENT_NAME) {
        Forms rights = expand_event(expander, event->right);
        bool is_sequence = event->kind == EVENT_SEQUENCE;
        Clause order = unbounded_clause(ALLEN_LEFT);
        order.bounds[BOUND_GAP].max = event->valid;
        if (event->kind == EVENT_EITHER) {
            FOR_EACH (right, rights)
                add_form(&forms, *right);
        } else
            forms = combine(expander, &forms, &rights, is_sequence ? &order : NULL, is_sequence);
    }
    bound_forms(expander, &forms, event->within);
    return forms;
}

static Branch branch_from_form(const Pattern *pattern, const Form *form)
{
    Branch branch = {.slots = form->slots, .size = slot_set_size(form->slots)};
    FOR_EACH (constraint, form->constraints)
        if (!((*constraint)->slots & ~form->slots))
            PUSH(branch.constraints) = *constraint;

    FOR_SLOTS (place, pattern->may_lack & ~form->slots) {
        Absence absence = {.place = (int)place};
        FOR_EACH (constraint, form->constraints) {
            if ((*constraint)->slots & SLOT_BIT(place)) {
                PUSH(absence.rows) = *constraint;
                absence.slots |= (*constraint)->slots & form->slots;
            }
        }
        PUSH(branch.absences) = absence;
    }
    return branch;
}

void plan_expand(PatternPlan *plan, Solver *solver)
{
    const Pattern *pattern = plan->pattern;
    const SlotSet present = first_slots(pattern->slot_count);
    const SlotSet required = present & ~pattern->may_lack;
    Expander expander = {plan, solver, ORIGIN_EXPRESSION};
    Forms forms =
        pattern->expression ? expand_event(&expander, pattern->expression) : forms_of_slots(0);
    SlotSet mentioned = pattern->expression ? event_slots(pattern->expression) : 0;

    FOR_EACH (clause, pattern->clauses) {
        expander.origin = (int)(clause - pattern->clauses.items);
        Forms a = expand_event(&expander, clause->a);
        Forms b = expand_event(&expander, clause->b);
        Forms related = combine(&expander, &a, &b, clause, false);
        Forms longer = combine(&expander, &forms, &related, NULL, false);
        FOR_EACH (form, forms)
            host_free(form->constraints.items);
        forms = longer;
        mentioned |= event_slots(clause->a) | event_slots(clause->b);
    }
    FOR_EACH (form, forms) {
        SlotSet free_slots = ~mentioned;
        form->slots = (form->slots | free_slots) & present;
        form->extent = (Operand){(form->extent.starts | free_slots) & required,
                                 (form->extent.ends | free_slots) & required};
    }
    expander.origin = ORIGIN_WITHIN;
    bound_forms(&expander, &forms, pattern->within);
    FOR_SLOTS (optional, present & ~required) {
        for (int i = 0, count = forms.count; i < count; i++) {
            add_form(&forms, forms.items[i]);
            LAST(forms).slots &= ~SLOT_BIT(optional);
        }
    }
    FOR_EACH (form, forms)
        PUSH(plan->branches) = branch_from_form(pattern, form);
}
