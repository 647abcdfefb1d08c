#include "pg/catalog/slope_nodes.h"

#include <math.h>

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "core/flow/curve.h"
#include "pg/catalog/signal_type.h"

static const FlowNode *node_of_leaf(const NodeText *text, const Param *leaf)
{
    return builder_node(text->builder, text->node->inputs.items[leaf_place(leaf)].node);
}

static bool has_slope(Node *node, void *text)
{
    if (node && IsA(node, Param))
        return node_of_leaf(text, (Param *)node)->has_slope;
    return expression_tree_walker(node, has_slope, text);
}

static bool is_quantity(const Node *node)
{
    const Oid type = exprType(node);
    return type == FLOAT8OID || type == NUMERICOID || type == INTERVALOID;
}

/* An operation that keeps a slope. */
typedef struct SlopeStep {
    bool exists;
    bool is_identity; /* It changes only the type. */
    Operation operation;
    List *operands;
} SlopeStep;

static bool asks_for_seconds(const FuncExpr *call)
{
    const Const *field = linitial(call->args);
    return IsA(field, Const) && !field->constisnull &&
           pg_strcasecmp(TextDatumGetCString(field->constvalue), "epoch") == 0;
}

static SlopeStep step_of_call(const FuncExpr *call)
{
    switch (call->funcid) {
    case F_FLOAT8_NUMERIC:
    case F_NUMERIC_FLOAT8:
        return (SlopeStep){true, true, .operands = call->args};
    case F_EXTRACT_TEXT_INTERVAL:
    case F_DATE_PART_TEXT_INTERVAL:
        return (SlopeStep){asks_for_seconds(call), true,
                           .operands = list_make1(lsecond(call->args))};
    case F_ABS_FLOAT8:
    case F_ABS_NUMERIC:
        return (SlopeStep){true, false, TAKE_ABSOLUTE, call->args};
    case F_INTERVAL_MUL:
        return (SlopeStep){true, false, MULTIPLY, call->args};
    default:
        return (SlopeStep){false};
    }
}

static SlopeStep step_of(Node *node)
{
    static const char arithmetic[] = "+-*/";
    const OpExpr *operation = (const OpExpr *)node;
    if (IsA(node, FuncExpr))
        return step_of_call((FuncExpr *)node);
    if (!IsA(node, OpExpr) || operation->opno >= FirstGenbkiObjectId || !is_quantity(node))
        return (SlopeStep){false};
    const char *name = get_opname(operation->opno);
    const char *sign = name[1] == '\0' ? strchr(arithmetic, name[0]) : NULL;
    if (list_length(operation->args) == 2)
        return (SlopeStep){sign != NULL, false, sign ? ADD + (sign - arithmetic) : ADD,
                           operation->args};
    return (SlopeStep){sign || strcmp(name, "@") == 0, name[0] == '+',
                       name[0] == '@' ? TAKE_ABSOLUTE : NEGATE, operation->args};
}

bool slopes_moves(const NodeText *text, Node *tree)
{
    check_stack_depth();
    if (IsA(tree, Param))
        return node_of_leaf(text, (Param *)tree)->has_slope;
    const SlopeStep step = step_of(tree);
    if (!step.exists)
        return false;
    const bool left = slopes_moves(text, linitial(step.operands));
    const bool right = list_length(step.operands) > 1 && slopes_moves(text, lsecond(step.operands));
    return step.operation == MULTIPLY ? left != right
           : step.operation == DIVIDE ? left && !right
                                      : left || right;
}

static bool note_leaves(Node *node, void *places)
{
    if (node && IsA(node, Param))
        *(Bitmapset **)places = bms_add_member(*(Bitmapset **)places, leaf_place((Param *)node));
    return expression_tree_walker(node, note_leaves, places);
}

/* It reads the inputs at these places. The others still say when it begins, and for which keys. */
static void read_only(FlowNode *node, const Bitmapset *places)
{
    for (int place = 0; place < node->inputs.count; place++)
        if (!bms_is_member(place, places))
            node->inputs.items[place].use = USE_EXTENT;
}

/* Returns a node with the inputs of the text's own, so that the same leaves fit both. */
static FlowNode part_of(const NodeText *text, FlowKind kind, const Bitmapset *places)
{
    FlowNode node = {kind, SCALAR_NUMBER, .process = -1};
    FOR_EACH (input, text->node->inputs)
        PUSH(node.inputs) = *input;
    read_only(&node, places);
    return node;
}

static void add_clocks(const NodeText *text, FlowNode *node)
{
    FOR_SLOTS (process, text->named)
        if (spec_process(text->builder->spec, (int)process)->is_signal)
            PUSH(node->inputs) = (FlowInput){text->builder->plan->state_of[process], USE_CLOCK};
}

static int add_input(const NodeText *text, int node)
{
    return node_add_input(text->node, 0, (FlowInput){node, USE_VALUE});
}

int slopes_hold(const NodeText *text, int node)
{
    const FlowNode *moving = builder_node(text->builder, node);
    FlowNode held = {FLOW_HOLD, SCALAR_NUMBER, .process = -1, .is_decimal = moving->is_decimal,
                     .is_duration = moving->is_duration};
    if (!moving->has_slope)
        return node;
    PUSH(held.inputs) = (FlowInput){node, USE_VALUE};
    add_clocks(text, &held);
    return builder_add_node(text->builder, held);
}

/* A program on its way. */
typedef struct Emitter {
    NodeText *text;
    Expression *expression;
    Bitmapset *places;
    int bends;
} Emitter;

static void emit(const Emitter *emitter, Operation operation, int argument, double constant)
{
    PUSH(emitter->expression->program) = (Instruction){operation, argument, constant};
}

static void emit_input(Emitter *emitter, const FlowNode *node, int place)
{
    emitter->bends += bms_is_member(place, emitter->places) ? 0 : node->bends;
    emitter->places = bms_add_member(emitter->places, place);
    emit(emitter, PUSH_NUMBER, place, 0);
    if (emitter->bends > MAX_BENDS)
        formula_text_refuse(&emitter->text->text, FAULT_LIMIT, -1,
                            psprintf("%s combines more than %d moving calls of time_avg()",
                                     emitter->text->text.subject.what, MAX_BENDS),
                            "Compare them one by one, or use avg().");
}

static Node *as_seconds_or_number(Node *tree)
{
    if (exprType(tree) != INTERVALOID)
        return signal_carried(sql_cast(
            NULL, tree, exprType(tree) == NUMERICOID ? NUMERICOID : FLOAT8OID, COERCION_EXPLICIT));
    Const *field = makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum("epoch"),
                             false, false);
    return (Node *)makeFuncExpr(F_DATE_PART_TEXT_INTERVAL, FLOAT8OID, list_make2(field, tree),
                                InvalidOid, DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL);
}

/* An operand without a slope is a constant, a leaf, or a formula of its own. */
static void emit_still(Emitter *emitter, Node *tree)
{
    NodeText *text = emitter->text;
    Bitmapset *places = NULL;
    tree = slopes_resolve(text, tree);
    if (IsA(tree, Param) && node_of_leaf(text, (Param *)tree)->values == SCALAR_NUMBER) {
        emit_input(emitter, node_of_leaf(text, (Param *)tree), leaf_place((Param *)tree));
        return;
    }
    const Formula *formula =
        formula_new(text->builder->spec, as_seconds_or_number(tree), text->text.subject.what, NULL);
    const Const *constant = (const Const *)formula->tree;
    if (IsA(constant, Const)) {
        emit(emitter, PUSH_CONSTANT, 0,
             constant->constisnull ? NAN : DatumGetFloat8(constant->constvalue));
        return;
    }
    note_leaves(tree, &places);
    FlowNode node = part_of(text, FLOW_FORMULA, places);
    node.expression = &formula->expression;
    emit_input(emitter, &node, add_input(text, builder_add_node(text->builder, node)));
}

/* `depth` operands are waiting. */
static void emit_tree(Emitter *emitter, Node *tree, int depth)
{
    ListCell *cell;
    if (depth >= MAX_PROGRAM_DEPTH)
        formula_text_refuse(&emitter->text->text, FAULT_LIMIT, exprLocation(tree),
                            psprintf("arithmetic on values with slopes is nested more than %d deep",
                                     MAX_PROGRAM_DEPTH),
                            "Give an inner part a process of its own.");
    if (!slopes_moves(emitter->text, tree)) {
        emit_still(emitter, tree);
        return;
    }
    if (IsA(tree, Param)) {
        emit_input(emitter, node_of_leaf(emitter->text, (Param *)tree), leaf_place((Param *)tree));
        return;
    }
    const SlopeStep step = step_of(tree);
    const bool is_decimal = exprType(tree) == NUMERICOID;
    foreach (cell, step.operands)
        emit_tree(emitter, lfirst(cell), depth + foreach_current_index(cell));
    if (step.is_identity)
        return;
    if (is_decimal && step.operation == SUBTRACT)
        emit(emitter, NEGATE, 0, 0);
    emit(emitter,
         is_decimal && (step.operation == ADD || step.operation == SUBTRACT) ? ADD_DECIMALS
                                                                             : step.operation,
         0, 0);
    if (is_decimal && (step.operation == MULTIPLY || step.operation == DIVIDE))
        emit(emitter, ROUND_DECIMAL, 0, 0);
}

static bool is_comparison_of_slopes(const NodeText *text, Node *tree)
{
    const OpExpr *test = (const OpExpr *)tree;
    return IsA(tree, OpExpr) && list_length(test->args) == 2 && accepted_orders(test->opno) &&
           (slopes_moves(text, linitial(test->args)) || slopes_moves(text, lsecond(test->args)));
}

static Node *crossing_leaf(NodeText *text, const OpExpr *test)
{
    Emitter emitter = {text, NEW(Expression)};
    emit_tree(&emitter, linitial(test->args), 0);
    emit_tree(&emitter, lsecond(test->args), 1);
    emit(&emitter, COMPARE, accepted_orders(test->opno), 0);
    FlowNode node = part_of(text, FLOW_CROSSING, emitter.places);
    node.values = SCALAR_TRUTH;
    node.expression = emitter.expression;
    return leaf_param(add_input(text, builder_add_node(text->builder, node)), BOOLOID, InvalidOid);
}

static Node *take_slopes_out(Node *tree, void *context)
{
    NodeText *text = context;
    const Param *leaf = (const Param *)tree;
    if (tree && is_comparison_of_slopes(text, tree))
        return crossing_leaf(text, (OpExpr *)tree);
    if (!tree || !IsA(tree, Param) || !node_of_leaf(text, leaf)->has_slope)
        return expression_tree_mutator(tree, take_slopes_out, text);
    const int held = slopes_hold(text, text->node->inputs.items[leaf_place(leaf)].node);
    return leaf_param(add_input(text, held), leaf->paramtype, InvalidOid);
}

Node *slopes_resolve(NodeText *text, Node *tree)
{
    if (!has_slope(tree, text))
        return tree;
    text->has_slopes = true;
    text->builder->spec->unsimplified =
        lappend(text->builder->spec->unsimplified, copyObjectImpl(tree));
    return take_slopes_out(tree, text);
}

void slopes_stop_reading(NodeText *text, Node *tree)
{
    const Formula *earlier = (const Formula *)text->node->expression;
    Bitmapset *places = NULL;
    if (!text->has_slopes)
        return;
    note_leaves(tree, &places);
    if (earlier)
        note_leaves(earlier->tree, &places);
    read_only(text->node, places);
}

void slopes_make_curve(NodeText *text, Node *tree)
{
    Emitter emitter = {text, NEW(Expression)};
    FlowNode *node = text->node;
    emit_tree(&emitter, tree, 0);
    read_only(node, emitter.places);
    add_clocks(text, node);
    node->kind = FLOW_CURVE;
    node->values = SCALAR_NUMBER;
    node->expression = emitter.expression;
    node->has_slope = true;
    node->bends = emitter.bends;
    node->is_decimal = exprType(tree) == NUMERICOID;
    node->is_duration = exprType(tree) == INTERVALOID;
}

int slopes_extreme(const NodeText *text, const int *nodes, int count, bool is_least)
{
    const FlowNode *first = builder_node(text->builder, nodes[0]);
    Emitter emitter = {unconstify(NodeText *, text), NEW(Expression)};
    FlowNode node = {FLOW_CURVE,
                     SCALAR_NUMBER,
                     .process = -1,
                     .expression = emitter.expression,
                     .is_decimal = first->is_decimal,
                     .has_slope = true,
                     .is_duration = first->is_duration,
                     .bends = first->bends};
    for (int i = 0; i < count; i++) {
        PUSH(node.inputs) = (FlowInput){nodes[i], USE_VALUE};
        emit_input(&emitter, builder_node(text->builder, nodes[i]), i);
        if (is_least)
            emit(&emitter, NEGATE, 0, 0);
        if (i > 0)
            emit(&emitter, GREATER_OF, 0, 0);
    }
    if (is_least)
        emit(&emitter, NEGATE, 0, 0);
    return builder_add_node(text->builder, node);
}
