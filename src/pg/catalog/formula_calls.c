#include "pg/catalog/formula_calls.h"

#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_expr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/catalog/signal_type.h"
#include "pg/types/calendar.h"

#define NUMBERS SLOT_BIT(SCALAR_NUMBER)
#define SIGNALS (NUMBERS | SLOT_BIT(SCALAR_TEXT))
#define PROCESSES SLOT_BIT(SCALAR_TRUTH)

typedef struct Function {
    const char *name;
    SlotSet takes; /* kinds of scalars */
    FlowKind kind; /* in a formula; FLOW_STEPS if it is only for measures */
    Aggregate aggregate;
    int least_arguments; /* in a formula, like the next two */
    int most_arguments;
    const char *usage;
} Function;

/* A function with a new kind of node also needs a row in core/flow/cell_types.c. */
static const Function functions[] = {
    {"prev", SIGNALS, FLOW_PREV, 0, 1, 2, "prev(x) or prev(x, 2)"},
    {"rate", NUMBERS, FLOW_RATE, 0, 1, 1, "rate(x)"},
    {"ago", SIGNALS | PROCESSES, FLOW_AGO, 0, 2, 2, "ago(x, '5 min')"},
    {"active", PROCESSES, FLOW_FORMULA, 0, 1, 1, "active(p)"},
    {"period", 0, FLOW_CALENDAR, 0, 1, 2,
     "period('1 day') or period('8 hours', '2024-01-01 06:00')"},
    {"count", SIGNALS | PROCESSES, FLOW_WINDOW, AGGREGATE_COUNT, 2, 2, "count(x, '5 min')"},
    {"sum", NUMBERS, FLOW_WINDOW, AGGREGATE_SUM, 2, 2, "sum(x, '5 min')"},
    {"avg", NUMBERS, FLOW_WINDOW, AGGREGATE_AVG, 2, 2, "avg(x, '5 min')"},
    {"min", SIGNALS, FLOW_WINDOW, AGGREGATE_MIN, 2, 2,
     "min(x, '5 min'). The lesser of two is least(x, y)"},
    {"max", SIGNALS, FLOW_WINDOW, AGGREGATE_MAX, 2, 2,
     "max(x, '5 min'). The greater of two is greatest(x, y)"},
    {"time_min", SIGNALS, FLOW_WINDOW, AGGREGATE_MIN, 2, 2, "time_min(x, '5 min')"},
    {"time_max", SIGNALS, FLOW_WINDOW, AGGREGATE_MAX, 2, 2, "time_max(x, '5 min')"},
    {"stddev", NUMBERS, FLOW_WINDOW, AGGREGATE_STDDEV, 2, 2, "stddev(x, '5 min')"},
    {"time_avg", NUMBERS, FLOW_STEPS, AGGREGATE_TIME_AVG},
    {"integral", NUMBERS, FLOW_STEPS, AGGREGATE_INTEGRAL},
    {"duration", PROCESSES, FLOW_STEPS, AGGREGATE_DURATION},
    {"at_start", SIGNALS, FLOW_STEPS, AGGREGATE_AT_START},
    {"at_end", SIGNALS, FLOW_STEPS, AGGREGATE_AT_END},
    {"increase", NUMBERS, FLOW_STEPS, AGGREGATE_INCREASE,
     .usage = "increase(x) or increase(x, wrap => 65536)"},
};

static const Function *find_function(const char *name)
{
    for (size_t i = 0; i < lengthof(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

List *own_function_names(void)
{
    List *names = NIL;
    for (size_t i = 0; i < lengthof(functions); i++)
        names = lappend(names, makeString(unconstify(char *, functions[i].name)));
    return names;
}

static int operand(NodeText *text, const FuncCall *call, const Function *function)
{
    int node = text->argument(text, linitial(call->args));
    const ScalarKind kind = builder_node(text->builder, node)->values;
    const Oid type = node_type(builder_node(text->builder, node)).oid;
    if (!(function->takes & SLOT_BIT(kind)))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("%s() needs %s, not %s", function->name,
                       function->takes == PROCESSES ? "a process with intervals"
                       : function->takes == SIGNALS ? "a signal"
                                                    : "a signal of numbers",
                       kind == SCALAR_TRUTH  ? "a process with intervals"
                       : kind == SCALAR_TEXT ? psprintf("one of %s", format_type_be(type))
                                             : "a signal"),
                errhint(function->takes == PROCESSES
                            ? "Compare it with something, as in x > 0 or x = true."
                        : kind == SCALAR_TRUTH ? "Give the process a value, or write p::int."
                                               : "Cast it to a number."),
                errposition(pg_mbstrlen_with_len(text->text.subject.text, call->location) + 1));
    return node;
}

static bool varies(Node *node, void *unused)
{
    return node && (IsA(node, ColumnRef) || IsA(node, SubLink) || IsA(node, ParamRef) ||
                    raw_expression_tree_walker(node, varies, NULL));
}

static Datum constant(const NodeText *text, Node *raw, Oid type, const Function *function)
{
    ParseState *parser = make_parsestate(NULL);
    parser->p_sourcetext = text->text.subject.text;
    Node *value = varies(raw, NULL) ? NULL
                                    : sql_cast(parser, transformExpr(parser, raw, EXPR_KIND_WHERE),
                                               type, COERCION_ASSIGNMENT);
    if (value) {
        Spec *spec = text->builder->spec;
        spec->unsimplified = lappend(spec->unsimplified, copyObjectImpl(value));
        value = (Node *)expression_planner((Expr *)value);
    }
    if (!value || !IsA(value, Const) || ((Const *)value)->constisnull)
        formula_text_refuse(
            &text->text, FAULT_INVALID, exprLocation(raw),
            psprintf("%s() needs a constant of type %s here", function->name, format_type_be(type)),
            psprintf("Write it like %s.", function->usage));
    return ((Const *)value)->constvalue;
}

static Duration length(const NodeText *text, Node *raw, const Function *function)
{
    const A_Const *literal = (const A_Const *)raw;
    Duration duration =
        IsA(raw, A_Const) && !literal->isnull && IsA(&literal->val, String)
            ? host_parse_duration(literal->val.sval.sval, text->text.subject.text,
                                  literal->location)
            : duration_from_interval(DatumGetIntervalP(constant(text, raw, INTERVALOID, function)),
                                     psprintf("the duration of %s()", function->name));
    if (duration < (function->kind == FLOW_WINDOW))
        formula_text_refuse(&text->text, FAULT_INVALID, exprLocation(raw),
                            psprintf("the duration of %s() must be positive: '%s'", function->name,
                                     host_print_duration(duration)),
                            "A formula can only look back.");
    return duration;
}

static int64 samples_back(const NodeText *text, Node *raw, const Function *function)
{
    int64 count = DatumGetInt64(constant(text, raw, INT8OID, function));
    if (count < 1 || count > MAX_PREV)
        formula_text_refuse(
            &text->text, count < 1 ? FAULT_INVALID : FAULT_LIMIT, exprLocation(raw),
            psprintf("prev() goes back 1 to %d samples, not " INT64_FORMAT, MAX_PREV, count),
            "To go back by a duration, use ago().");
    return count;
}

static Node *leaf(const NodeText *text, int node, Use use, Oid type)
{
    return leaf_param(node_add_input(text->node, 0, (FlowInput){node, use}), type, InvalidOid);
}

/* A node whose values are of the same type as those of its one input. */
static FlowNode node_over(const NodeText *text, FlowKind kind, int input)
{
    const FlowNode *from = builder_node(text->builder, input);
    FlowNode node = {kind,
                     from->values,
                     .process = -1,
                     .type = from->type,
                     .is_decimal = from->is_decimal,
                     .is_discrete = from->is_discrete && kind != FLOW_WINDOW};
    PUSH(node.inputs) = (FlowInput){input};
    return node;
}

static Node *period(const NodeText *text, const FuncCall *call, const Function *function)
{
    const A_Const *literal = linitial(call->args);
    if (IsA(literal, A_Const) && !literal->isnull && IsA(&literal->val, String))
        duration_check_text(literal->val.sval.sval, "the length of period()");
    const Calendar *calendar = calendar_new(
        DatumGetIntervalP(constant(text, linitial(call->args), INTERVALOID, function)),
        list_length(call->args) > 1
            ? DatumGetTimestamp(constant(text, lsecond(call->args), TIMESTAMPOID, function))
            : CALENDAR_ORIGIN);
    return leaf(text,
                builder_add_node(text->builder, (FlowNode){FLOW_CALENDAR, SCALAR_INTEGER, -1,
                                                           .calendar = calendar}),
                USE_VALUE, TIMESTAMPTZOID);
}

Node *call_in_formula(FormulaText *formula_text, const FuncCall *call)
{
    NodeText *text = (NodeText *)formula_text;
    const Function *function = find_function(strVal(linitial(call->funcname)));
    const FlowKind kind = function->kind;
    const int count = list_length(call->args);
    if (kind == FLOW_STEPS)
        formula_text_refuse(formula_text, FAULT_INVALID, call->location,
                            psprintf("%s() is for measures, not for formulas", function->name),
                            "Put it in the measures of a process, and test it with keep_if.");
    if (count < function->least_arguments || count > function->most_arguments)
        formula_text_refuse(formula_text, FAULT_INVALID, call->location,
                            psprintf("in a formula, %s() does not take %d %s", function->name,
                                     count, count == 1 ? "argument" : "arguments"),
                            psprintf("Write it like %s.", function->usage));
    if (kind == FLOW_CALENDAR)
        return period(text, call, function);

    int64 distance = count == 1          ? 1
                     : kind == FLOW_PREV ? samples_back(text, lsecond(call->args), function)
                                         : length(text, lsecond(call->args), function);
    int input = operand(text, call, function);
    if (kind == FLOW_FORMULA)
        return leaf(text, input, USE_ACTIVE, INT8OID);
    FlowNode node = node_over(text, kind, input);
    node.aggregate = function->aggregate;
    node.distance = distance;
    if (kind == FLOW_WINDOW)
        PUSH(node.inputs) = (FlowInput){input};
    if (kind == FLOW_WINDOW && function->aggregate == AGGREGATE_COUNT) {
        node.values = SCALAR_INTEGER;
        node.type = NULL;
    }
    const FlowInput result = {builder_add_node(text->builder, node),
                              node.values == SCALAR_TRUTH ? USE_TRUTH : USE_VALUE};
    return node_leaf(node_add_input(text->node, 0, result), &node);
}

static double wrap_of(const NodeText *text, Node *raw, const Function *function)
{
    const NamedArgExpr *named = (const NamedArgExpr *)raw;
    const double wrap =
        IsA(raw, NamedArgExpr) && strcmp(named->name, "wrap") == 0
            ? DatumGetFloat8(constant(text, (Node *)named->arg, FLOAT8OID, function))
            : 0;
    if (!(wrap > 0) || isinf(wrap))
        formula_text_refuse(&text->text, FAULT_INVALID, exprLocation(raw),
                            "the second argument of increase() must be a positive wrap",
                            psprintf("Write it like %s.", function->usage));
    return wrap;
}

/* Calls of increase that are alike share their rises, as they share an accumulator. */
static int rises_of(NodeText *text, const FuncCall *call, const Function *function)
{
    const int counter = operand(text, call, function);
    FlowNode node = node_over(text, FLOW_RISE, counter);
    node.wrap = list_length(call->args) > 1 ? wrap_of(text, lsecond(call->args), function) : 0;
    FOR_EACH (input, text->node->inputs) {
        const FlowNode *other = builder_node(text->builder, input->node);
        if (other->kind == FLOW_RISE && other->inputs.items[0].node == counter &&
            other->wrap == node.wrap)
            return input->node;
    }
    return builder_add_node(text->builder, node);
}

static bool counts_its_own(const NodeText *text, const FuncCall *call, const Function *function)
{
    const Spec *spec = text->builder->spec;
    const Process *owner = spec_process(spec, text->owner);
    const ColumnRef *name = linitial(call->args);
    if (function->aggregate != AGGREGATE_COUNT || owner->is_signal || !IsA(name, ColumnRef) ||
        list_length(name->fields) != 1 || !IsA(linitial(name->fields), String) ||
        formula_text_find_process(&text->text, spec->pattern, name) != text->owner)
        return false;
    if (spec->origins[text->owner].split_by && owner->shaping.merge_gap != NO_MERGING)
        formula_text_refuse(
            &text->text, FAULT_UNSUPPORTED, call->location,
            "a piece that split_by cuts off cannot count what was merged into the whole",
            "Give the same rows to a second process without steps, and count that one.");
    return true;
}

Node *call_in_measure(FormulaText *formula_text, const FuncCall *call)
{
    NodeText *text = (NodeText *)formula_text;
    const Function *function = find_function(strVal(linitial(call->funcname)));
    const int count = list_length(call->args);
    FlowInput input = {text->node->inputs.items[STEPS_BASE].node, USE_EXTENT, function->aggregate,
                       (int)(function - functions)};
    if (function->kind != FLOW_STEPS && (function->kind != FLOW_WINDOW || count == 2))
        formula_text_refuse(
            formula_text, FAULT_INVALID, call->location,
            psprintf("%s() gives a value at each time, not one for an interval", function->name),
            "Put it inside a function of measures, as in max(rate(x)). For the day of an interval, "
            "use its start.");
    if (count != 1 && !(count == 0 && function->aggregate == AGGREGATE_DURATION) &&
        !(count == 2 && function->aggregate == AGGREGATE_INCREASE))
        formula_text_refuse(
            formula_text, FAULT_INVALID, call->location,
            psprintf("in a measure, %s() does not take %d arguments", function->name, count),
            psprintf("Write it like %s(x).", function->name));
    if (count == 0)
        input.aggregate = AGGREGATE_LENGTH;
    else if (counts_its_own(text, call, function))
        input.aggregate = AGGREGATE_MERGED;
    else {
        input.use = USE_VALUE;
        input.node = function->aggregate == AGGREGATE_INCREASE ? rises_of(text, call, function)
                                                               : operand(text, call, function);
    }

    int place = node_add_input(text->node, STEPS_AGGREGATES, input);
    if (place == STEPS_AGGREGATES + MAX_AGGREGATES)
        formula_text_refuse(
            formula_text, FAULT_LIMIT, call->location,
            psprintf("the measures of a process call more than %d functions", MAX_AGGREGATES),
            "Move some to a second process.");
    if (function->aggregate == AGGREGATE_COUNT || function->aggregate == AGGREGATE_DURATION)
        return leaf_param(PAYLOAD_OF_INPUT(place),
                          function->aggregate == AGGREGATE_COUNT ? INT8OID : INTERVALOID,
                          InvalidOid);
    return node_leaf(PAYLOAD_OF_INPUT(place), builder_node(text->builder, input.node));
}
