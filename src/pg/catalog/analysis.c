#include "pg/catalog/analysis.h"

#include "nodes/nodeFuncs.h"

#include "core/base/suggest.h"
#include "core/flow/condition.h"
#include "pg/catalog/process_nodes.h"
#include "pg/catalog/signal_type.h"

typedef struct ConditionText {
    FormulaText text;
    Spec *spec;
    const Clause *clause;
    Condition *condition;
} ConditionText;

/* 0 or 1. If both sides are one process, they go by the names of their slots. */
static int side_named(const ConditionText *text, const ColumnRef *name)
{
    const Pattern *pattern = text->spec->pattern;
    const Event *sides[] = {text->clause->a, text->clause->b};
    const char *a = pattern_slot_name(pattern, sides[0]->slot);
    const char *b = pattern_slot_name(pattern, sides[1]->slot);
    const char *word = strVal(linitial(name->fields));
    const bool is_pair = list_length(name->fields) == 2;
    int process = is_pair ? formula_text_find_process(&text->text, pattern, name) : -1;
    for (int side = 0; side < 2 && is_pair; side++)
        if (process < 0 ? strcmp(host_fold_case(side ? b : a), host_fold_case(word)) == 0
                        : process == sides[side]->process && (process != sides[!side]->process ||
                                                              sides[0]->slot == sides[1]->slot))
            return side;
    const char *hint =
        sides[0]->slot == sides[1]->slot
            ? "Bare mentions of a name are one slot. Write (a) for a second one, and name them a_1 "
              "and a_2."
            : psprintf("A condition reads the fields of %s and %s, as in %s.start.",
                       pattern_print_name(a), pattern_print_name(b), pattern_print_name(a));
    formula_text_refuse(&text->text, FAULT_UNKNOWN, name->location,
                        psprintf("\"%s\" does not name one side of the clause", word), hint);
}

static Node *name_in_condition(FormulaText *formula_text, const ColumnRef *name)
{
    const ConditionText *text = (ConditionText *)formula_text;
    const int named = formula_text_find_process(formula_text, text->spec->pattern, name);
    if (list_length(name->fields) == 1 && named >= 0 &&
        (flow_plan_processes(text->spec->flow, SLOT_BIT(named)) & text->spec->attributes))
        formula_text_refuse(
            formula_text, FAULT_UNSUPPORTED, name->location, "a condition cannot name an attribute",
            "Make it a measure of one side, as in {\"limit\": \"hi\"}, and name that.");
    if (list_length(name->fields) == 1 && named >= 0 && text->spec->origins[named].constant)
        return copyObjectImpl(text->spec->origins[named].constant);
    const int side_index = side_named(text, name);
    const int first = side_index * FIELDS_OF_SIDE;
    ConditionSide *side = &text->condition->sides[side_index];
    const Origin *origin = &text->spec->origins[side->process];
    const char *field = strVal(llast(name->fields));
    const Measure *measure = formula_text_find_measure(formula_text, origin, name);
    side->uses_any = true;
    if (measure) {
        side->uses_measures =
            text->spec->flow->nodes.items[text->spec->flow->steps_of[side->process]]
                .is_in_condition = true;
        return leaves_move(measure->tree, first + FIELD_PAYLOAD);
    }
    if (strcmp(field, "start") == 0 || strcmp(field, "finish") == 0) {
        *(*field == 's' ? &side->uses_start : &side->uses_finish) = true;
        return leaf_param(first + (*field == 's' ? FIELD_START : FIELD_FINISH), TIMESTAMPTZOID,
                          InvalidOid);
    }
    if (strcmp(field, "value") == 0 && origin->expressions[ROLE_VALUE])
        return signal_leaf(first + FIELD_PAYLOAD + PAYLOAD_VALUE, origin->value_type);
    if (strcmp(field, "id") == 0 && origin->expressions[ROLE_ID]) {
        const Node *id = source_expression(text->spec, side->process, ROLE_ID);
        return leaf_param(first + FIELD_ID, key_type_for(exprType(id)), exprCollation(id));
    }

    Suggestion suggestion = {.wanted = field};
    suggestion_offer(&suggestion, "start");
    suggestion_offer(&suggestion, "finish");
    FOR_EACH (known, origin->measures)
        suggestion_offer(&suggestion, known->name);
    formula_text_refuse(formula_text, FAULT_UNKNOWN, name->location,
                        psprintf("process \"%s\" has no \"%s\"",
                                 spec_process(text->spec, side->process)->name, field),
                        suggestion_hint(&suggestion,
                                        "An interval has start, finish, and the id, value and "
                                        "measures that its process was given."));
}

static void analyse_condition(Spec *spec, Clause *clause)
{
    Condition *condition = NEW(Condition);
    ConditionText text = {
        {{psprintf("the condition of \"%s\"", pattern_print_clause(spec->pattern, clause)),
          clause->where},
         name_in_condition},
        spec,
        clause,
        condition};
    condition->sides[0].process = clause->a->process;
    condition->sides[1].process = clause->b->process;
    subject_enter(&text.text.subject);
    Node *tree = formula_text_require_boolean(
        &text.text, formula_text_analyse(&text.text, sql_parse_raw(clause->where)));
    condition->expression = &formula_new(spec, tree, text.text.subject.what, condition)->expression;
    subject_leave(&text.text.subject);
    clause->condition = condition;
}

/* Steps reshape a signal's rows as intervals, which only a slot would show. */
static void check_steps_of_signals(const Spec *spec)
{
    FOR_SLOTS (index, first_slots(spec_process_count(spec)) & ~pattern_members(spec->pattern)) {
        const Process *process = spec_process(spec, (int)index);
        const char *step = spec->origins[index].first_step;
        if (process->is_signal && step)
            RAISE(FAULT_INVALID,
                  psprintf("%s has no effect on the values of signal \"%s\"", step, process->name),
                  .hint =
                      psprintf("To use its values later, write ago(%s, '5 min') in the formula. "
                               "Give other steps to a process that compares it.",
                               pattern_print_name(process->name)));
    }
}

static void analyse_values(void *context)
{
    Spec *spec = context;
    FlowBuilder builder = {spec, spec->flow = NEW(FlowPlan)};
    builder.plan->pattern = spec->pattern;
    for (int process = 0; process < MAX_SLOTS; process++)
        builder.plan->steps_of[process] = builder.plan->state_of[process] = NO_NODE;
    /* In predrel.match, a formula can add processes. */
    for (int process = 0; process < spec_process_count(spec); process++)
        build_process(&builder, process);
    /* A worker would have neither the attributes nor the other keys. */
    spec->is_parallel_unsafe |= spec_is_fleet(spec);
    pattern_resolve(spec->pattern);
    pattern_check(spec->pattern);
    check_steps_of_signals(spec);
    FOR_EACH (clause, spec->pattern->clauses)
        if (clause->where)
            analyse_condition(spec, clause);
}

bool spec_has_formulas(const Spec *spec)
{
    for (const Origin *origin = spec->origins; origin < spec->origins + spec_process_count(spec);
         origin++)
        if (origin->formula || origin_is_split_or_measured(origin))
            return true;
    FOR_EACH (clause, spec->pattern->clauses)
        if (clause->where)
            return true;
    return false;
}

void spec_analyse(Spec *spec)
{
    bool needs_flow = spec_has_formulas(spec);
    FOR_EACH (process, spec->pattern->processes)
        needs_flow |= process->is_signal || shaping_needs_flow(&process->shaping);
    if (needs_flow) {
        spec_run(spec, analyse_values, spec);
        return;
    }
    pattern_resolve(spec->pattern);
    pattern_check(spec->pattern);
}
