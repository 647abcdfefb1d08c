#include "pg/catalog/process_nodes.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_collate.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/base/suggest.h"
#include "pg/catalog/early_decision.h"
#include "pg/catalog/formula_calls.h"
#include "pg/catalog/signal_type.h"
#include "pg/catalog/slope_nodes.h"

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

static void refuse_dotted_name(const NodeText *text, const ColumnRef *name)
{
    const char *whole = formula_text_name(&text->text, name, 0);
    const bool is_part = pattern_match_process(text->builder->spec->pattern, whole, false, -1) >= 0;
    for (int place = 1; place < list_length(name->fields); place++)
        whole = psprintf("%s.%s", whole, formula_text_name(&text->text, name, place));
    formula_text_refuse(&text->text, FAULT_INVALID, name->location,
                        is_part ? "a formula names processes, not their parts"
                                : psprintf("the name %s has a dot in it", whole),
                        psprintf("%sA name with a dot in it needs double quotes: \"%s\".",
                                 is_part ? "A process's name stands for its value. " : "", whole));
}

static int line_of(FlowBuilder *builder, int process)
{
    if (!(builder->has_line & SLOT_BIT(process)))
        builder->line_of[process] = builder_add_line(builder, builder->plan->state_of[process]);
    builder->has_line |= SLOT_BIT(process);
    return builder->line_of[process];
}

static int named_node(NodeText *text, const ColumnRef *name)
{
    Spec *spec = text->builder->spec;
    if (!IsA(llast(name->fields), String))
        formula_text_refuse(&text->text, FAULT_SYNTAX, name->location,
                            "\"*\" stands for nothing here", "Name what you mean.");
    if (list_length(name->fields) > 1)
        refuse_dotted_name(text, name);
    const bool is_quoted = formula_text_is_quoted(&text->text, name, 0);
    const char *typed = formula_text_name(&text->text, name, 0);
    const char *word =
        is_quoted ? typed : downcase_identifier(typed, (int)strlen(typed), false, false);
    int process = formula_text_find_process(&text->text, spec->pattern, name);
    if (process < 0 && spec->declare)
        process = spec->declare(spec, word, is_quoted);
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

    /* An error in that process is not one in this text. */
    ErrorContextCallback *entered = error_context_stack;
    subject_leave(&text->text.subject);
    int node = state_of(text->builder, process);
    error_context_stack = entered;
    if (!spec->origins[process].constant)
        text->named |= SLOT_BIT(process);
    return spec_process(spec, process)->is_linear ? line_of(text->builder, process) : node;
}

static Node *constant_of(const FlowBuilder *builder, int index)
{
    const FlowNode *node = builder_node(builder, index);
    return node->kind == FLOW_CONSTANT
               ? copyObjectImpl(builder->spec->origins[node->process].constant)
               : NULL;
}

static Node *name_in_formula(FormulaText *formula_text, const ColumnRef *name)
{
    NodeText *text = (NodeText *)formula_text;
    const int index = named_node(text, name);
    const FlowNode *node = builder_node(text->builder, index);
    const FlowInput input = {index, node->values == SCALAR_TRUTH ? USE_TRUTH : USE_SAMPLES};
    return node->kind == FLOW_CONSTANT ? constant_of(text->builder, index)
                                       : node_leaf(node_add_input(text->node, 0, input), node);
}

static Node *name_in_measure(FormulaText *text, const ColumnRef *name)
{
    NodeText *within = (NodeText *)text;
    const char *word = strVal(llast(name->fields));
    const int process = formula_text_find_process(text, within->builder->spec->pattern, name);
    Node *constant = process >= 0 && process != within->owner
                         ? constant_of(within->builder, named_node(within, name))
                         : NULL;
    if (constant)
        return constant;
    if (process < 0 &&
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

/* `with_measures` is the origin whose measures the text can name, or NULL. */
static void add_extents_of_names(NodeText *text, FlowNode *node, const Origin *with_measures)
{
    FlowBuilder *builder = text->builder;
    ListCell *cell;
    foreach (cell, formula_text_names(&text->text, with_measures)) {
        if (formula_text_find_process(&text->text, builder->spec->pattern, lfirst(cell)) ==
            text->owner)
            continue;
        const int named = builder_samples_of(builder, named_node(text, lfirst(cell)));
        if (builder_node(builder, named)->kind != FLOW_CONSTANT)
            node_add_input(node, 0, (FlowInput){named, USE_EXTENT});
    }
}

static void add_extents(NodeText *text, FlowNode *node)
{
    const Origin *origin = &text->builder->spec->origins[text->owner];
    const SlotSet named = text->named;
    add_extents_of_names(text, node, text->text.subject.text == origin->keep_if ? origin : NULL);
    text->named = named;
}

/* Until subject_leave. */
static void enter_text(NodeText *text, FlowBuilder *builder, int owner, FlowNode *node,
                       const char *part, const char *source)
{
    *text = (NodeText){
        {{psprintf("%s of process \"%s\"", part, spec_process(builder->spec, owner)->name), source},
         name_in_formula,
         own_function_names(),
         call_in_formula},
        builder,
        owner,
        node,
        .argument = argument_node,
        .add_extents = add_extents};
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

static const Expression *expression_of(const NodeText *text, Node *tree)
{
    assign_expr_collations(NULL, tree);
    return &formula_new(text->builder->spec, tree, text->text.subject.what, NULL)->expression;
}

/* Returns the analysed tree, in which no leaf has a slope. */
static Node *without_slopes(NodeText *text, Node *tree)
{
    tree = slopes_resolve(text, tree);
    slopes_stop_reading(text, tree);
    return tree;
}

static void make_signal(const NodeText *text, Node *tree)
{
    node_set_type(text->node, signal_type_of(tree));
    text->node->expression = expression_of(text, signal_carried(tree));
}

static void take_rows_of_names(NodeText *outer, const char *part, const char *source,
                               const Origin *with_measures)
{
    NodeText text;
    if (!source)
        return;
    enter_text(&text, outer->builder, outer->owner, outer->node, part, source);
    add_extents_of_names(&text, outer->node, with_measures);
    outer->named |= text.named;
    subject_leave(&text.text.subject);
}

/* A formula such as "true" begins with the rows that its split_by and its measures use. */
static void take_rows_of_measures(NodeText *text)
{
    const Origin *origin = &text->builder->spec->origins[text->owner];
    subject_leave(&text->text.subject);
    take_rows_of_names(text, "split_by", origin->split_by, NULL);
    take_rows_of_names(text, "keep_if", origin->keep_if, origin);
    FOR_EACH (measure, origin->measures)
        take_rows_of_names(text, psprintf("measure \"%s\"", measure->name), measure->text, NULL);
    subject_enter(&text->text.subject);
}

/* These guard divisors. PostgreSQL does not count them as strict. */
static Node *without_null_ifs(Node *node, void *unused)
{
    return node && IsA(node, NullIfExpr)
               ? without_null_ifs(linitial(((NullIfExpr *)node)->args), NULL)
               : expression_tree_mutator(node, without_null_ifs, NULL);
}

/* A formula that is NULL wherever a discrete signal is has values only at that one's instants. */
static bool is_discrete(const NodeText *text, Node *tree)
{
    bool has_discrete_input = false;
    FOR_EACH (input, text->node->inputs)
        has_discrete_input |=
            builder_node(text->builder, input->node)->is_discrete && input->use != USE_EXTENT;
    return has_discrete_input && !contain_nonstrict_functions(tree);
}

/* Fills in the text's node, as a predicate, a signal or a constant. Returns the analysed tree. */
static Node *analyse_formula(NodeText *text, Node *raw)
{
    FlowNode *node = text->node;
    const bool is_arithmetic = !is_more_than_arithmetic(raw, NULL);
    const int location = exprLocation(raw);
    Node *tree = formula_text_analyse(&text->text, raw);
    const bool is_boolean = exprType(tree) == BOOLOID;
    if (!text->named && is_boolean && text->nesting == 0)
        take_rows_of_measures(text);
    if (!text->named && node->inputs.count > 0)
        formula_text_refuse(&text->text, FAULT_INVALID, location,
                            psprintf("%s names no process",
                                     text->nesting > 0 ? "an argument" : text->text.subject.what),
                            "Nothing would say when it begins, or for which keys. For calendar "
                            "periods, give the formula true a split_by and measures.");
    node->kind = !text->named ? FLOW_CONSTANT : is_boolean ? FLOW_PREDICATE : FLOW_FORMULA;
    if (slopes_moves(text, tree)) {
        slopes_make_curve(text, tree);
        return tree;
    }
    tree = without_slopes(text, tree);
    if (node->kind == FLOW_PREDICATE) {
        node->expression = expression_of(text, tree);
        node->values = SCALAR_TRUTH;
        return tree;
    }
    make_signal(text, tree);
    node->is_discrete = is_discrete(text, without_null_ifs(tree, NULL));
    FOR_SLOTS (process, text->named)
        if (spec_process(text->builder->spec, (int)process)->is_signal)
            node_add_input(node, 0,
                           (FlowInput){text->builder->plan->state_of[process], USE_SAMPLES});
    node->maps_samples =
        is_arithmetic && node->inputs.count == 1 && node->inputs.items[0].use == USE_SAMPLES;
    return tree;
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
    NodeText text = {{outer->text.subject, name_in_formula, own_function_names(), call_in_formula},
                     outer->builder,
                     outer->owner,
                     &node,
                     0,
                     outer->nesting + 1,
                     argument_node,
                     add_extents};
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
    Node *tree = without_slopes(
        &text, formula_text_analyse(&text.text, sql_parse_raw(text.text.subject.text)));
    Oid type = exprType(tree);
    if (type == BOOLOID || type == TIMESTAMPTZOID || type == INT8OID) {
        node.expression = expression_of(&text, tree);
        node.values = node.expression->kind;
    } else
        make_signal(&text, tree);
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
    } else {
        steps->expression = expression_of(&text, formula_text_require_boolean(&text.text, tree));
        Node *kept = early_decision(steps, true);
        Node *dropped = early_decision(steps, false);
        steps->surely_kept = kept ? expression_of(&text, kept) : NULL;
        steps->surely_dropped = dropped ? expression_of(&text, dropped) : NULL;
    }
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
    const bool has_steps =
        origin->first_step || origin->measures.count > 0 || shaping->has_releases;
    if (step)
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" has both formula and %s", process->name, step),
              .hint = "That is about rows. Give it to the processes that the formula names.");
    if (process->is_constant && has_steps)
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" has steps or measures, but is a constant", process->name),
              .hint = "Only the formula true can have those, if its split_by or its measures name "
                      "a process. It begins with that one's rows.");
    if (process->is_signal && has_steps)
        RAISE(FAULT_INVALID,
              psprintf("process \"%s\" has steps or measures, but no intervals, since its formula "
                       "is not boolean",
                       process->name),
              .hint = "Compare it with something, or give them to a process that does.");
}

static int formula_node(FlowBuilder *builder, int index)
{
    Origin *origin = &builder->spec->origins[index];
    Process *process = spec_process(builder->spec, index);
    FlowNode node = {.process = index};
    NodeText text;
    enter_text(&text, builder, index, &node, "formula", origin->formula);
    Node *tree = analyse_formula(&text, sql_parse_raw(origin->formula));
    subject_leave(&text.text.subject);
    process->is_signal = node.kind != FLOW_PREDICATE;
    process->is_constant = node.kind == FLOW_CONSTANT;
    /* As a numeric, a whole number divides as a signal does, and keeps a numeric signal exact. */
    if (process->is_constant)
        origin->constant = exprType(tree) == INT4OID || exprType(tree) == INT8OID
                               ? sql_cast(NULL, tree, NUMERICOID, COERCION_IMPLICIT)
                               : tree;
    check_steps_of_formula(process, origin);
    if (origin->expressions[ROLE_RELEASES]) {
        enter_text(&text, builder, index, &node, "releases", origin->expressions[ROLE_RELEASES]);
        tree = without_slopes(
            &text, formula_text_analyse(&text.text, sql_parse_raw(text.text.subject.text)));
        node.releases = expression_of(&text, formula_text_require_boolean(&text.text, tree));
        subject_leave(&text.text.subject);
    }
    int base = builder_add_node(builder, node);
    process->keyed = builder_node(builder, base)->is_keyed;
    return process->is_signal ? base : steps_node(builder, index, base);
}

static int source_node(FlowBuilder *builder, int process, FlowKind kind)
{
    Origin *origin = &builder->spec->origins[process];
    FlowNode node = {kind, SCALAR_NUMBER, process, origin->expressions[ROLE_KEY] != NULL};
    if (kind == FLOW_SIGNAL) {
        origin->value_type = signal_type_of(source_expression(builder->spec, process, ROLE_VALUE));
        node.is_discrete = spec_process(builder->spec, process)->is_discrete;
        node_set_type(&node, origin->value_type);
        if (spec_process(builder->spec, process)->is_linear && node.values != SCALAR_NUMBER)
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("process \"%s\" has linear interpolation, but its values are of type %s",
                           spec_process(builder->spec, process)->name,
                           format_type_be(origin->value_type.oid)),
                    errhint("Only numbers can be joined by lines. Cast the value, or leave "
                            "interpolation out."));
    }
    return builder_add_node(builder, node);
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
