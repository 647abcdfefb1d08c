#include "pg/catalog/process_nodes.h"

#include "nodes/nodeFuncs.h"
#include "parser/parse_collate.h"
#include "utils/lsyscache.h"

#include "core/base/suggest.h"
#include "pg/catalog/formula_calls.h"

static int state_of(FlowBuilder *builder, int index);
static int argument_node(NodeText *outer, Node *raw);

static void refuse_uncertain(const Process *process, bool counts_clock_error, const char *what)
{
    const char *cause = process->shaping.sampled                                 ? "sampled"
                        : counts_clock_error && process->shaping.clock_error > 0 ? "clock_error"
                                                                                 : NULL;
    if (cause)
        RAISE(
            FAULT_UNSUPPORTED,
            psprintf("%s needs exact times, but process \"%s\" has %s", what, process->name, cause),
            .hint = "Put clock_error on the last process, which no formula uses.");
}

static bool is_column_of_a_source(const Spec *spec, const char *name)
{
    for (int process = 0; process < spec_process_count(spec); process++)
        if (get_attnum(spec->origins[process].relation, name) > 0)
            return true;
    return false;
}

static int named_node(NodeText *text, const ColumnRef *name)
{
    Spec *spec = text->builder->spec;
    if (list_length(name->fields) > 1 || !IsA(linitial(name->fields), String))
        formula_text_refuse(
            &text->text, FAULT_INVALID, name->location,
            "a formula names processes, not their parts",
            "A process's name stands for its value. A name with a dot in it needs double quotes.");
    const char *word = strVal(linitial(name->fields));
    int process = formula_text_find_process(&text->text, spec->pattern, name);
    if (process < 0 && spec->declare)
        process = spec->declare(spec, word, formula_text_is_quoted(&text->text, name, 0));
    if (process < 0 && is_column_of_a_source(spec, word))
        formula_text_refuse(&text->text, FAULT_UNKNOWN, name->location,
                            psprintf("unknown process \"%s\"", word),
                            "Formulas and measures name processes, not columns. Add a process that "
                            "has this column as its value, and name that.");
    if (process < 0) {
        Pattern pointing = *spec->pattern;
        pointing.text = text->text.subject.text;
        process = pattern_find_process(&pointing, word, true, name->location);
    }
    if ((text->builder->states_begun & SLOT_BIT(process)) &&
        text->builder->plan->state_of[process] == NO_NODE)
        formula_text_refuse(
            &text->text, FAULT_INVALID, name->location,
            psprintf("process \"%s\" depends on itself", spec_process(spec, process)->name),
            "A formula and the process that it names need different names.");
    refuse_uncertain(spec_process(spec, process), process != text->owner, text->text.subject.what);
    spec_process(spec, process)->is_used |= process != text->owner;
    text->named |= SLOT_BIT(process);

    /* An error in that process is not one in this text. */
    ErrorContextCallback *entered = error_context_stack;
    subject_leave(&text->text.subject);
    int node = state_of(text->builder, process);
    error_context_stack = entered;
    return node;
}

static Node *name_in_formula(FormulaText *formula_text, const ColumnRef *name)
{
    NodeText *text = (NodeText *)formula_text;
    int node = named_node(text, name);
    ScalarKind kind = builder_node(text->builder, node)->values;
    return leaf_param(
        node_add_input(text->node, 0,
                       (FlowInput){node, kind == SCALAR_TRUTH ? USE_TRUTH : USE_SAMPLES}),
        scalar_type(kind), InvalidOid);
}

static Node *name_in_measure(FormulaText *text, const ColumnRef *name)
{
    const NodeText *within = (NodeText *)text;
    const char *word = strVal(llast(name->fields));
    if (formula_text_find_process(text, within->builder->spec->pattern, name) < 0 &&
        formula_text_find_measure(text, &within->builder->spec->origins[within->owner], name))
        formula_text_refuse(
            text, FAULT_INVALID, name->location,
            psprintf("a measure cannot use the measure \"%s\"", word),
            "Write its expression again. Only keep_if and conditions can name measures.");
    formula_text_refuse(text, FAULT_INVALID, name->location,
                        psprintf("\"%s\" has no one value for a whole interval", word),
                        psprintf("Say which you mean, as in max(%s) or at_start(%s).", word, word));
}

static Node *name_in_keep_if(FormulaText *formula_text, const ColumnRef *name)
{
    const NodeText *text = (NodeText *)formula_text;
    const Spec *spec = text->builder->spec;
    const Origin *origin = &spec->origins[text->owner];
    const Measure *measure = list_length(name->fields) == 1
                                 ? formula_text_find_measure(formula_text, origin, name)
                                 : NULL;
    Suggestion suggestion = {.wanted = strVal(llast(name->fields))};
    if (measure)
        return copyObjectImpl(measure->tree);
    if (formula_text_find_process(formula_text, spec->pattern, name) >= 0)
        return name_in_measure(formula_text, name);
    FOR_EACH (known, origin->measures)
        suggestion_offer(&suggestion, known->name);
    formula_text_refuse(
        formula_text, FAULT_UNKNOWN, name->location,
        psprintf("unknown measure \"%s\"", suggestion.wanted),
        suggestion_hint(&suggestion,
                        "Add it to the measures, or use a function, as in max(temp) > 50."));
}

/* Until subject_leave. */
static void enter_text(NodeText *text, FlowBuilder *builder, int owner, FlowNode *node,
                       const char *part, const char *source)
{
    *text = (NodeText){
        {{psprintf("%s of process \"%s\"", part, spec_process(builder->spec, owner)->name), source},
         name_in_formula,
         is_own_function_name,
         call_in_formula},
        builder,
        owner,
        node,
        .argument = argument_node};
    subject_enter(&text->text.subject);
}

static bool is_more_than_arithmetic(Node *node, void *unused)
{
    const A_Expr *operation = (const A_Expr *)node;
    if (!node || IsA(node, ColumnRef) || IsA(node, A_Const) ||
        (IsA(node, TypeCast) && IsA(((TypeCast *)node)->arg, A_Const)))
        return false;
    const char *sign =
        IsA(node, A_Expr) && operation->kind == AEXPR_OP ? strVal(llast(operation->name)) : "?";
    return sign[1] != '\0' || !strchr("+-*/^%", sign[0]) ||
           raw_expression_tree_walker(node, is_more_than_arithmetic, NULL);
}

static const Expression *expression_as(const NodeText *text, Node *tree, Oid type)
{
    tree = sql_cast(NULL, tree, type, COERCION_EXPLICIT);
    assign_expr_collations(NULL, tree);
    return &formula_new(text->builder->spec, tree, text->text.subject.what, NULL)->expression;
}

/* Fills in the text's node, as a predicate or as a signal. */
static void analyse_formula(NodeText *text, Node *raw)
{
    FlowNode *node = text->node;
    const bool is_arithmetic = !is_more_than_arithmetic(raw, NULL);
    const int location = exprLocation(raw);
    Node *tree = formula_text_analyse(&text->text, raw);
    if (!text->named)
        formula_text_refuse(&text->text, FAULT_INVALID, location,
                            psprintf("%s names no process",
                                     text->nesting > 0 ? "an argument" : text->text.subject.what),
                            "Nothing would say when it begins, or for which keys. For calendar "
                            "periods, write x IS NOT NULL, and use split_by.");
    node->kind = exprType(tree) == BOOLOID ? FLOW_PREDICATE : FLOW_FORMULA;
    node->expression = expression_as(
        text, tree, node->kind == FLOW_PREDICATE ? BOOLOID : signal_type(exprType(tree)));
    node->values = node->expression->kind;
    FOR_SLOTS (process, node->kind == FLOW_FORMULA ? text->named : 0)
        if (spec_process(text->builder->spec, (int)process)->is_signal)
            node_add_input(node, 0,
                           (FlowInput){text->builder->plan->state_of[process], USE_SAMPLES});
    node->maps_samples = node->kind == FLOW_FORMULA && is_arithmetic && node->inputs.count == 1 &&
                         node->inputs.items[0].use == USE_SAMPLES;
}

static FlowNode steps_on(int base, int process)
{
    FlowNode steps = {FLOW_STEPS, SCALAR_TRUTH, process};
    PUSH(steps.inputs) = (FlowInput){base, USE_VALUE};
    PUSH(steps.inputs) = (FlowInput){base, USE_EXTENT};
    return steps;
}

static int argument_node(NodeText *outer, Node *raw)
{
    if (IsA(raw, ColumnRef))
        return named_node(outer, (ColumnRef *)raw);
    FlowNode node = {.process = -1};
    NodeText text = {{outer->text.subject, name_in_formula, is_own_function_name, call_in_formula},
                     outer->builder,
                     outer->owner,
                     &node,
                     0,
                     outer->nesting + 1,
                     argument_node};
    if (text.nesting >= MAX_CALL_NESTING)
        formula_text_refuse(&outer->text, FAULT_LIMIT, exprLocation(raw),
                            psprintf("functions are nested more than %d deep", MAX_CALL_NESTING),
                            "Give an inner part a process of its own.");
    analyse_formula(&text, raw);
    outer->named |= text.named;
    int index = builder_add_node(outer->builder, node);
    return node.kind == FLOW_PREDICATE ? builder_add_node(outer->builder, steps_on(index, -1))
                                       : index;
}

static int splitter_node(FlowBuilder *builder, int process, int base)
{
    FlowNode node = {FLOW_SPLITTER, .process = -1};
    NodeText text;
    enter_text(&text, builder, process, &node, "split_by",
               builder->spec->origins[process].split_by);
    Node *tree = formula_text_analyse(&text.text, sql_parse_raw(text.text.subject.text));
    Oid type = exprType(tree);
    node.expression = expression_as(
        &text, tree,
        type == BOOLOID || type == TIMESTAMPTZOID || type == INT8OID ? type : signal_type(type));
    node.values = node.expression->kind;
    subject_leave(&text.text.subject);
    PUSH(node.inputs) = (FlowInput){base, USE_EXTENT};
    return builder_add_node(builder, node);
}

/* `measure` is NULL for keep_if. */
static void analyse_measure(FlowBuilder *builder, int process, FlowNode *steps, Measure *measure)
{
    NodeText text;
    enter_text(&text, builder, process, steps,
               measure ? psprintf("measure \"%s\"", measure->name) : "keep_if",
               measure ? measure->text : builder->spec->origins[process].keep_if);
    text.text.name = measure ? name_in_measure : name_in_keep_if;
    text.text.call = call_in_measure;
    Node *tree = formula_text_analyse(&text.text, sql_parse_raw(text.text.subject.text));
    if (measure) {
        measure->tree = tree;
        measure->type = exprType(tree);
        measure->formula = formula_new(builder->spec, tree, text.text.subject.what, NULL);
    } else
        steps->expression =
            expression_as(&text, formula_text_require_boolean(&text.text, tree), BOOLOID);
    subject_leave(&text.text.subject);
}

static int steps_node(FlowBuilder *builder, int process, int base)
{
    Origin *origin = &builder->spec->origins[process];
    FlowNode steps = steps_on(base, process);
    if (origin_is_split_or_measured(origin))
        refuse_uncertain(spec_process(builder->spec, process), false,
                         origin->split_by ? "split_by" : "a measure");
    if (origin->split_by)
        steps.inputs.items[STEPS_SPLITTER] =
            (FlowInput){splitter_node(builder, process, base), USE_VALUE};
    FOR_EACH (measure, origin->measures)
        analyse_measure(builder, process, &steps, measure);
    if (origin->keep_if)
        analyse_measure(builder, process, &steps, NULL);
    int index = builder->plan->steps_of[process] = builder_add_node(builder, steps);
    spec_process(builder->spec, process)->keyed = builder_node(builder, index)->is_keyed;
    return index;
}

static void check_steps_of_formula(const Process *process, const Origin *origin)
{
    const Shaping *shaping = &process->shaping;
    const char *step = shaping->max_silence != UNBOUNDED ? "max_silence"
                       : shaping->sampled                ? "sampled"
                                                         : NULL;
    bool has_steps = origin_is_split_or_measured(origin) || shaping->has_releases ||
                     shaping->merge_gap != NO_MERGING || shaping->min_count != 1 ||
                     shaping->min_duration != 0 || shaping->max_duration != UNBOUNDED ||
                     shaping->clock_error != 0 || shaping_needs_flow(shaping);
    if (step)
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" has both formula and %s", process->name, step),
              .hint = "That is about rows. Give it to the processes that the formula names.");
    if (process->is_signal && has_steps)
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" has steps or measures, but no intervals, since its formula "
                       "is not boolean",
                       process->name),
              .hint = "Compare it with something, or give them to a process that does.");
}

static int formula_node(FlowBuilder *builder, int index)
{
    const Origin *origin = &builder->spec->origins[index];
    Process *process = spec_process(builder->spec, index);
    FlowNode node = {.process = index};
    NodeText text;
    enter_text(&text, builder, index, &node, "formula", origin->formula);
    analyse_formula(&text, sql_parse_raw(origin->formula));
    subject_leave(&text.text.subject);
    process->is_signal = node.kind == FLOW_FORMULA;
    check_steps_of_formula(process, origin);
    if (origin->expressions[ROLE_RELEASES]) {
        enter_text(&text, builder, index, &node, "releases", origin->expressions[ROLE_RELEASES]);
        node.releases = expression_as(
            &text,
            formula_text_require_boolean(
                &text.text,
                formula_text_analyse(&text.text, sql_parse_raw(text.text.subject.text))),
            BOOLOID);
        subject_leave(&text.text.subject);
    }
    int base = builder_add_node(builder, node);
    process->keyed = builder_node(builder, base)->is_keyed;
    return process->is_signal ? base : steps_node(builder, index, base);
}

static int source_node(FlowBuilder *builder, int process, FlowKind kind)
{
    Origin *origin = &builder->spec->origins[process];
    if (kind == FLOW_SIGNAL)
        origin->value_type =
            signal_type(exprType(source_expression(builder->spec, process, ROLE_VALUE)));
    return builder_add_node(
        builder, (FlowNode){kind, origin->value_type == TEXTOID ? SCALAR_TEXT : SCALAR_NUMBER,
                            process, origin->expressions[ROLE_KEY] != NULL});
}

static int state_of(FlowBuilder *builder, int index)
{
    const Process *process = spec_process(builder->spec, index);
    int *state = &builder->plan->state_of[index];
    check_stack_depth();
    if (*state != NO_NODE)
        return *state;
    builder->states_begun |= SLOT_BIT(index);
    return *state = process->has_formula ? formula_node(builder, index)
                    : process->is_signal
                        ? source_node(builder, index, FLOW_SIGNAL)
                        : steps_node(builder, index, source_node(builder, index, FLOW_ROWS));
}

void build_process(FlowBuilder *builder, int process)
{
    state_of(builder, process);
    if (spec_process(builder->spec, process)->is_signal &&
        !spec_process(builder->spec, process)->has_formula)
        steps_node(builder, process, source_node(builder, process, FLOW_ROWS));
}
