#include "pg/catalog/formula_nodes.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "parser/parse_collate.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/catalog/formula_calls.h"
#include "pg/catalog/signal_type.h"
#include "pg/catalog/slope_nodes.h"

static int argument_node(NodeText *outer, Node *raw);
static int gathered_node(NodeText *outer, const FuncCall *call, bool only_counts);

void process_refuse_uncertain(const Process *process, bool counts_clock_error, const char *what)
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

int text_named_node(NodeText *text, const ColumnRef *name)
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
    process_refuse_uncertain(spec_process(spec, process), process != text->owner,
                             text->text.subject.what);
    spec_process(spec, process)->is_used |= process != text->owner;

    /* An error in that process is not one in this text. */
    ErrorContextCallback *entered = error_context_stack;
    subject_leave(&text->text.subject);
    int node = text->builder->build_state(text->builder, process);
    error_context_stack = entered;
    if (!node_is_timeless(builder_node(text->builder, node)))
        text->named |= SLOT_BIT(process);
    return spec_process(spec, process)->is_linear ? line_of(text->builder, process) : node;
}

typedef struct Inlining {
    NodeText *text;
    int constant;
    int (*place_of)(NodeText *text, int attribute);
} Inlining;

static Node *move_attributes(Node *node, void *context)
{
    const Inlining *inlining = context;
    node = expression_tree_mutator(node, move_attributes, context);
    if (node && IsA(node, Param)) {
        const FlowNode *constant = builder_node(inlining->text->builder, inlining->constant);
        ((Param *)node)->paramid =
            1 + inlining->place_of(inlining->text,
                                   constant->inputs.items[leaf_place((Param *)node)].node);
    }
    return node;
}

Node *text_timeless_tree(NodeText *text, int index, int (*place_of)(NodeText *text, int attribute))
{
    const FlowNode node = *builder_node(text->builder, index);
    if (node.kind == FLOW_ATTRIBUTE)
        return node_leaf(place_of(text, index), &node);
    return move_attributes(text->builder->spec->origins[node.process].constant,
                           &(Inlining){text, index, place_of});
}

static int place_in_formula(NodeText *text, int attribute)
{
    return node_add_input(text->node, 0, (FlowInput){attribute, USE_VALUE});
}

static Node *name_in_formula(FormulaText *formula_text, const ColumnRef *name)
{
    NodeText *text = (NodeText *)formula_text;
    const int index = text_named_node(text, name);
    const FlowNode *node = builder_node(text->builder, index);
    const FlowInput input = {index, node->values == SCALAR_TRUTH ? USE_TRUTH : USE_SAMPLES};
    return node_is_timeless(node) ? text_timeless_tree(text, index, place_in_formula)
                                  : node_leaf(node_add_input(text->node, 0, input), node);
}

/* `with_measures` is the origin whose measures the text can name, or NULL. */
static void add_extents_of_names(NodeText *text, FlowNode *node, const Origin *with_measures)
{
    FlowBuilder *builder = text->builder;
    ListCell *cell;
    foreach (cell, formula_text_names(&text->text, with_measures, NAMES_OF_OWN_KEY)) {
        if (formula_text_find_process(&text->text, builder->spec->pattern, lfirst(cell)) ==
            text->owner)
            continue;
        const int named = builder_samples_of(builder, text_named_node(text, lfirst(cell)));
        if (!node_is_timeless(builder_node(builder, named)))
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

void text_enter(NodeText *text, FlowBuilder *builder, int owner, FlowNode *node, const char *part,
                const char *source)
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
        .add_extents = add_extents,
        .gathered = gathered_node};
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

const Expression *text_expression(const NodeText *text, Node *tree)
{
    assign_expr_collations(NULL, tree);
    return &formula_new(text->builder->spec, tree, text->text.subject.what, NULL)->expression;
}

Node *text_without_slopes(NodeText *text, Node *tree)
{
    tree = slopes_resolve(text, tree);
    slopes_stop_reading(text, tree);
    return tree;
}

void text_make_signal(const NodeText *text, Node *tree)
{
    node_set_type(text->node, signal_type_of(tree));
    text->node->expression = text_expression(text, signal_carried(tree));
}

static void take_rows_of_names(NodeText *outer, const char *part, const char *source,
                               const Origin *with_measures)
{
    NodeText text;
    if (!source)
        return;
    text_enter(&text, outer->builder, outer->owner, outer->node, part, source);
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

static bool names_keyed_signal(Node *node, void *context)
{
    const NodeText *text = context;
    if (!node || !IsA(node, Param))
        return expression_tree_walker(node, names_keyed_signal, context);
    const FlowNode *input =
        builder_node(text->builder, text->node->inputs.items[leaf_place((Param *)node)].node);
    return input->kind == FLOW_SIGNAL && input->is_keyed;
}

static bool needs_keyed_value(Node *condition, NodeText *text)
{
    ListCell *cell;
    if (!is_andclause(condition))
        return !contain_nonstrict_functions(condition) && names_keyed_signal(condition, text);
    foreach (cell, ((BoolExpr *)condition)->args)
        if (needs_keyed_value(lfirst(cell), text))
            return true;
    return false;
}

static bool has_rows(const FlowBuilder *builder, const FlowNode *node, bool needs_key)
{
    FOR_EACH (input, node->inputs) {
        const FlowNode *from = builder_node(builder, input->node);
        if (!node_is_timeless(from) && (from->is_keyed || !needs_key))
            return true;
    }
    return false;
}

static bool has_keyed_input(const FlowBuilder *builder, const FlowNode *node)
{
    FOR_EACH (input, node->inputs)
        if (builder_node(builder, input->node)->is_keyed)
            return true;
    return false;
}

void text_begin_with_key(const NodeText *text, FlowNode *node, bool needs_key)
{
    FlowBuilder *builder = text->builder;
    const Spec *spec = builder->spec;
    SlotSet sources = 0;
    SlotSet signals = 0;
    needs_key |= has_keyed_input(builder, node);
    if (has_rows(builder, node, needs_key))
        return;
    FOR_SLOTS (process, first_slots(spec_process_count(spec)) & ~spec->computed) {
        const bool is_begun = (builder->states_begun & SLOT_BIT(process)) &&
                              builder->plan->state_of[process] == NO_NODE;
        if (is_begun || (needs_key && !spec->origins[process].expressions[ROLE_KEY]))
            continue;
        sources |= SLOT_BIT(process);
        signals |= spec_process(spec, (int)process)->is_signal ? SLOT_BIT(process) : 0;
    }
    if (!sources)
        formula_text_refuse(&text->text, FAULT_INVALID, -1,
                            psprintf("%s needs %s, but no process with a stamp has any",
                                     text->text.subject.what, needs_key ? "keys" : "rows"),
                            "Give the readings a key. An attribute alone makes no key exist.");
    FOR_SLOTS (process, signals ? signals : sources)
        node_add_input(node, 0,
                       (FlowInput){builder->build_state(builder, (int)process), USE_EXTENT});
}

Node *text_analyse_formula(NodeText *text, Node *raw)
{
    FlowNode *node = text->node;
    const bool is_arithmetic = !is_more_than_arithmetic(raw, NULL);
    const int location = exprLocation(raw);
    Node *tree = formula_text_analyse(&text->text, raw);
    const bool is_boolean = exprType(tree) == BOOLOID;
    if (!text->named && !text->has_unnamed_rows && is_boolean && text->nesting == 0)
        take_rows_of_measures(text);
    const bool is_constant = !text->named && !text->has_unnamed_rows;
    FOR_EACH (input, node->inputs)
        if (is_constant && !node_is_timeless(builder_node(text->builder, input->node)))
            formula_text_refuse(&text->text, FAULT_INVALID, location,
                                psprintf("%s names no process", text->nesting > 0
                                                                    ? "an argument"
                                                                    : text->text.subject.what),
                                "Nothing would say when it begins, or for which keys. For calendar "
                                "periods, give the formula true a split_by and measures.");
    /* A function cannot take the formula of attributes as it takes a plain constant. */
    node->kind = is_constant && (text->nesting == 0 || node->inputs.count == 0) ? FLOW_CONSTANT
                 : is_boolean                                                   ? FLOW_PREDICATE
                                                                                : FLOW_FORMULA;
    if (node->kind != FLOW_CONSTANT)
        text_begin_with_key(text, node, false);
    if (slopes_moves(text, tree)) {
        slopes_make_curve(text, tree);
        return tree;
    }
    tree = text_without_slopes(text, tree);
    if (node->kind == FLOW_PREDICATE) {
        node->expression = text_expression(text, tree);
        node->values = SCALAR_TRUTH;
        node->needs_keyed_value = needs_keyed_value(without_null_ifs(tree, NULL), text);
        return tree;
    }
    text_make_signal(text, tree);
    node->is_discrete = is_discrete(text, without_null_ifs(tree, NULL));
    FOR_SLOTS (process, text->named)
        if (spec_process(text->builder->spec, (int)process)->is_signal)
            node_add_input(node, 0,
                           (FlowInput){text->builder->plan->state_of[process], USE_SAMPLES});
    node->maps_samples =
        is_arithmetic && node->inputs.count == 1 && node->inputs.items[0].use == USE_SAMPLES;
    return tree;
}

FlowNode node_steps_on(int base, int process)
{
    FlowNode steps = {FLOW_STEPS, SCALAR_TRUTH, process};
    PUSH(steps.inputs) = (FlowInput){base, USE_VALUE};
    PUSH(steps.inputs) = (FlowInput){base, USE_EXTENT};
    return steps;
}

static NodeText inner_text(const NodeText *outer, FlowNode *node, int location)
{
    if (outer->nesting + 1 >= MAX_CALL_NESTING)
        formula_text_refuse(&outer->text, FAULT_LIMIT, location,
                            psprintf("functions are nested more than %d deep", MAX_CALL_NESTING),
                            "Give an inner part a process of its own.");
    return (NodeText){{outer->text.subject, name_in_formula, own_function_names(), call_in_formula},
                      outer->builder,
                      outer->owner,
                      node,
                      .nesting = outer->nesting + 1,
                      .argument = argument_node,
                      .add_extents = add_extents,
                      .gathered = gathered_node};
}

int text_signal_of_timeless(NodeText *outer, int index)
{
    FlowNode node = {FLOW_FORMULA, .process = -1};
    NodeText text = inner_text(outer, &node, -1);
    Node *tree = text_timeless_tree(&text, index, place_in_formula);
    if (node.inputs.count == 0)
        return index;
    text_begin_with_key(&text, &node, false);
    node.is_duration = builder_node(outer->builder, index)->is_duration;
    text_make_signal(&text, node.is_duration ? leaf_param(0, FLOAT8OID, InvalidOid) : tree);
    outer->has_unnamed_rows = true;
    return builder_add_node(outer->builder, node);
}

static int argument_node(NodeText *outer, Node *raw)
{
    if (IsA(raw, ColumnRef)) {
        const int named = text_named_node(outer, (ColumnRef *)raw);
        return node_is_timeless(builder_node(outer->builder, named))
                   ? text_signal_of_timeless(outer, named)
                   : named;
    }
    FlowNode node = {.process = -1};
    NodeText text = inner_text(outer, &node, exprLocation(raw));
    text_analyse_formula(&text, raw);
    outer->named |= text.named;
    outer->has_unnamed_rows |= text.has_unnamed_rows || (!text.named && node.kind != FLOW_CONSTANT);
    int index = builder_add_node(outer->builder, node);
    return node.kind == FLOW_PREDICATE ? builder_add_node(outer->builder, node_steps_on(index, -1))
                                       : index;
}

/* Returns 1 where a condition is true, or where a value of another type is not NULL. */
static Node *counted(Node *tree)
{
    NullTest *test = makeNode(NullTest);
    *test = (NullTest){test->xpr, (Expr *)tree, IS_NOT_NULL, .location = -1};
    return sql_only_where(exprType(tree) == BOOLOID ? tree : (Node *)test,
                          (Node *)makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
                                            Float8GetDatum(1), false, true));
}

int node_lone_input(const FlowNode *node, const Node *tree)
{
    const FuncExpr *scaled = (const FuncExpr *)tree;
    if (IsA(tree, FuncExpr) && scaled->funcid == F_INTERVAL_MUL && scaled->location < 0)
        tree = lsecond(scaled->args);
    return IsA(tree, Param) ? node->inputs.items[leaf_place((const Param *)tree)].node : NO_NODE;
}

/* It has a value only from its first row on, since a key counts for its group only from then. */
static int gathered_node(NodeText *outer, const FuncCall *call, bool only_counts)
{
    FlowNode node = {FLOW_FORMULA, .process = -1};
    NodeText text = inner_text(outer, &node, call->location);
    Node *tree = formula_text_analyse(&text.text, linitial(call->args));
    if (only_counts && signal_carrier(signal_type_of(tree).oid) != FLOAT8OID)
        tree = counted(tree);
    if (call->agg_filter)
        tree = sql_only_where(formula_text_require_boolean(
                                  &text.text, formula_text_analyse(&text.text, call->agg_filter)),
                              tree);
    const int lone = node_lone_input(&node, tree);
    const FlowNode *signal =
        lone == NO_NODE ? NULL
                        : builder_node(outer->builder, builder_samples_of(outer->builder, lone));
    if (signal && signal->kind == FLOW_SIGNAL && signal->is_keyed)
        return builder_samples_of(outer->builder, lone);
    text_begin_with_key(&text, &node, true);
    text_make_signal(&text, text_without_slopes(&text, tree));
    return builder_add_node(outer->builder, node);
}
