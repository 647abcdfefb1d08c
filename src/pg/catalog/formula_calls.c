#include "pg/catalog/formula_calls.h"

#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/catalog/call_arguments.h"
#include "pg/catalog/group_nodes.h"
#include "pg/catalog/signal_type.h"
#include "pg/catalog/slope_nodes.h"
#include "pg/types/calendar.h"

#define NUMBERS SLOT_BIT(SCALAR_NUMBER)
#define SIGNALS (NUMBERS | SLOT_BIT(SCALAR_TEXT))
#define PROCESSES SLOT_BIT(SCALAR_TRUTH)

typedef struct Function {
    const char *name;
    SlotSet takes; /* kinds of scalars */
    /* This is FLOW_WINDOW for an aggregate over any stretch, and FLOW_STEPS for one only of
     * measures. */
    FlowKind kind;
    Aggregate aggregate;
    int least_arguments; /* These two leave out an aggregate's stretch. */
    int most_arguments;
    const char *usage; /* This is NULL for an aggregate that has only one operand. */
} Function;

/* A function with a new kind of node also needs a row in core/flow/cell_types.c. */
static const Function functions[] = {
    {"prev", SIGNALS, FLOW_PREV, 0, 1, 2, "prev(x) or prev(x, 2)"},
    {"rate", NUMBERS, FLOW_RATE, 0, 1, 1, "rate(x)"},
    {"ago", SIGNALS | PROCESSES, FLOW_AGO, 0, 2, 2, "ago(x, '5 min')"},
    {"ewma", NUMBERS, FLOW_EWMA, 0, 2, 2, "ewma(x, '1 h')"},
    {"elapsed", PROCESSES, FLOW_ELAPSED, 0, 1, 1, "elapsed(x > 80)"},
    {"active", PROCESSES, FLOW_FORMULA, 0, 1, 1, "active(p)"},
    {"period", 0, FLOW_CALENDAR, 0, 1, 2,
     "period('1 day') or period('8 hours', '2024-01-01 06:00')"},
    {"count", SIGNALS | PROCESSES, FLOW_WINDOW, AGGREGATE_COUNT, 1, 1},
    {"sum", NUMBERS, FLOW_WINDOW, AGGREGATE_SUM, 1, 1},
    {"avg", NUMBERS, FLOW_WINDOW, AGGREGATE_AVG, 1, 1},
    {"stddev", NUMBERS, FLOW_WINDOW, AGGREGATE_STDDEV, 1, 1},
    {"min", SIGNALS, FLOW_WINDOW, AGGREGATE_MIN, 1, 1},
    {"max", SIGNALS, FLOW_WINDOW, AGGREGATE_MAX, 1, 1},
    {"time_min", SIGNALS, FLOW_WINDOW, AGGREGATE_MIN, 1, 1},
    {"time_max", SIGNALS, FLOW_WINDOW, AGGREGATE_MAX, 1, 1},
    {"median", NUMBERS, FLOW_WINDOW, AGGREGATE_PERCENTILE, 1, 1},
    {"percentile", NUMBERS, FLOW_WINDOW, AGGREGATE_PERCENTILE, 2, 2},
    {"slope", NUMBERS, FLOW_WINDOW, AGGREGATE_SLOPE, 1, 1},
    {"time_avg", NUMBERS, FLOW_WINDOW, AGGREGATE_TIME_AVG, 1, 1},
    {"integral", NUMBERS, FLOW_WINDOW, AGGREGATE_INTEGRAL, 1, 1},
    {"duration", PROCESSES, FLOW_WINDOW, AGGREGATE_DURATION, 1, 1},
    {"increase", NUMBERS, FLOW_WINDOW, AGGREGATE_INCREASE, 1, 1},
    {"time_of_min", SIGNALS, FLOW_STEPS, AGGREGATE_TIME_OF_MIN, 1, 1},
    {"time_of_max", SIGNALS, FLOW_STEPS, AGGREGATE_TIME_OF_MAX, 1, 1},
    {"at_start", SIGNALS, FLOW_STEPS, AGGREGATE_AT_START, 1, 2,
     "at_start(x) or at_start(x, '-5 min')"},
    {"at_end", SIGNALS, FLOW_STEPS, AGGREGATE_AT_END, 1, 2, "at_end(x) or at_end(x, '5 min')"},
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

static bool takes_count(Aggregate aggregate)
{
    return aggregate_has_only_samples(aggregate) || aggregate_is_extreme(aggregate);
}

static const char *usage_of(const Function *function, bool is_in_measure)
{
    const Aggregate aggregate = function->aggregate;
    const char *head = psprintf("%s(%s", function->name,
                                function->least_arguments > 1  ? "x, 0.95"
                                : function->takes == PROCESSES ? "p"
                                                               : "x");
    if (function->usage)
        return function->usage;
    if (is_in_measure)
        return aggregate == AGGREGATE_INCREASE ? "increase(x) or increase(x, wrap => 65536)"
                                               : psprintf("%s)", head);
    return psprintf("%s, '5 min')%s or %s, since => period('1 day'))%s", head,
                    takes_count(aggregate) ? psprintf(", %s, 10)", head) : "", head,
                    aggregate == AGGREGATE_MIN   ? ". The lesser of two is least(x, y)"
                    : aggregate == AGGREGATE_MAX ? ". The greater of two is greatest(x, y)"
                                                 : "");
}

static void check_arguments(const CallArguments *arguments, const Function *function, int least,
                            int most, const char *where)
{
    const int count = list_length(arguments->call->args);
    if (arguments->wrap && function->aggregate != AGGREGATE_INCREASE)
        arguments_refuse(arguments, arguments->wrap,
                         psprintf("%s() has no argument \"wrap\"", function->name));
    if (arguments->since && function->kind != FLOW_WINDOW)
        arguments_refuse(arguments, arguments->since,
                         psprintf("%s() has no argument \"since\"", function->name));
    if (list_length(arguments->plain) < least || list_length(arguments->plain) > most)
        arguments_refuse(arguments, NULL,
                         psprintf("in a %s, %s() does not take %d %s", where, function->name, count,
                                  count == 1 ? "argument" : "arguments"));
}

static int operand(NodeText *text, const CallArguments *arguments, const Function *function)
{
    int node = text->argument(text, linitial(arguments->plain));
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
                errposition(
                    pg_mbstrlen_with_len(text->text.subject.text, arguments->call->location) + 1));
    return node;
}

static int calendar_node(const CallArguments *arguments)
{
    const A_Const *literal = linitial(arguments->plain);
    if (IsA(literal, A_Const) && !literal->isnull && IsA(&literal->val, String))
        duration_check_text(literal->val.sval.sval, "the length of period()");
    const Calendar *calendar = calendar_new(
        DatumGetIntervalP(argument_constant(arguments, linitial(arguments->plain), INTERVALOID)),
        list_length(arguments->plain) > 1 ? DatumGetTimestamp(argument_constant(
                                                arguments, lsecond(arguments->plain), TIMESTAMPOID))
                                          : CALENDAR_ORIGIN);
    return builder_add_node(arguments->text->builder,
                            (FlowNode){FLOW_CALENDAR, SCALAR_INTEGER, -1, .calendar = calendar});
}

static int ago_node(FlowBuilder *builder, int input, Duration distance)
{
    const FlowNode *from = builder_node(builder, input);
    FlowNode node = builder_node_over(builder, FLOW_AGO, input);
    node.distance = distance;
    node.is_discrete = from->is_discrete;
    node.has_slope = from->has_slope;
    node.bends = from->bends;
    return builder_add_node(builder, node);
}

/* Calls of increase that are alike share their rises, as they share an accumulator. */
static int rises_of(const NodeText *text, int counter, double wrap)
{
    FlowBuilder *builder = text->builder;
    FlowNode node = builder_node_over(builder, FLOW_RISE, builder_samples_of(builder, counter));
    node.wrap = wrap;
    node.is_discrete = builder_node(builder, counter)->is_discrete;
    node.is_spread = builder_node(builder, counter)->has_slope;
    FOR_EACH (input, text->node->inputs) {
        const FlowNode *other = builder_node(builder, input->node);
        if (other->kind == FLOW_RISE && other->inputs.items[0].node == counter &&
            other->wrap == wrap)
            return input->node;
    }
    const int rises = builder_add_node(builder, node);
    return node.is_spread ? builder_add_line(builder, rises) : rises;
}

/* Returns the node that an aggregate reads, whatever its stretch. */
static FlowInput aggregate_input(NodeText *text, const CallArguments *arguments,
                                 const Function *function, bool has_only_samples)
{
    FlowInput input = {.use = USE_VALUE,
                       .aggregate = function->aggregate,
                       .function = (int)(function - functions)};
    const double wrap = argument_wrap(arguments);
    if (function->aggregate == AGGREGATE_PERCENTILE)
        input.fraction = function->least_arguments > 1
                             ? argument_fraction(arguments, lsecond(arguments->plain))
                             : 0.5;
    input.node = operand(text, arguments, function);
    if (function->aggregate == AGGREGATE_INCREASE)
        input.node = rises_of(text, input.node, wrap);
    else if (has_only_samples || aggregate_has_only_samples(function->aggregate))
        input.node = builder_samples_of(text->builder, input.node);
    return input;
}

/* `node` has the type of the aggregate's input. */
static void set_result_type(FlowNode *node, Aggregate aggregate)
{
    if (aggregate == AGGREGATE_COUNT || aggregate == AGGREGATE_DURATION) {
        node->values = aggregate == AGGREGATE_COUNT ? SCALAR_INTEGER : SCALAR_NUMBER;
        node->type = NULL;
    }
    node->is_duration = aggregate == AGGREGATE_DURATION ||
                        (node->is_duration && aggregate != AGGREGATE_COUNT &&
                         aggregate != AGGREGATE_SLOPE && aggregate != AGGREGATE_INTEGRAL);
}

/* An aggregate over time moves evenly while its input does not. So does that of spread rises. */
static void set_motion(FlowNode *node, const FlowNode *input)
{
    const Aggregate aggregate = node->aggregate;
    node->has_slope = aggregate_is_over_time(aggregate) &&
                      (aggregate == AGGREGATE_INCREASE ? input->has_slope
                                                       : !input->has_slope && !input->is_discrete);
    node->bends = node->has_slope && aggregate == AGGREGATE_TIME_AVG;
}

static int resets_of(NodeText *text, Node *raw)
{
    const FuncCall *call = (const FuncCall *)raw;
    if (IsA(raw, FuncCall) && list_length(call->funcname) == 1 &&
        strcmp(strVal(linitial(call->funcname)), "period") == 0) {
        const Function *period = find_function("period");
        const CallArguments arguments = arguments_of(text, call, period->usage);
        check_arguments(&arguments, period, period->least_arguments, period->most_arguments,
                        "formula");
        return calendar_node(&arguments);
    }
    const int node = builder_samples_of(text->builder, text->argument(text, raw));
    if (builder_node(text->builder, node)->kind == FLOW_CONSTANT)
        formula_text_refuse(&text->text, FAULT_INVALID, exprLocation(raw),
                            "since is a constant, which would never reset",
                            "Give a process, a signal, or a call such as period('1 day').");
    return slopes_hold(text, node);
}

static int aggregate_node(NodeText *text, const CallArguments *arguments, const Function *function)
{
    FlowBuilder *builder = text->builder;
    Node *stretch = arguments->since ? NULL : llast(arguments->plain);
    const FlowKind kind = !stretch                                ? FLOW_RUNNING
                          : argument_is_count(arguments, stretch) ? FLOW_LAST
                                                                  : FLOW_WINDOW;
    if (kind == FLOW_LAST && !takes_count(function->aggregate))
        arguments_refuse(arguments, stretch,
                         psprintf("%s() cannot be taken over a number of samples", function->name));
    const int64 distance = kind == FLOW_LAST ? argument_count(arguments, stretch, MAX_LAST_SAMPLES)
                           : kind == FLOW_WINDOW ? argument_duration(arguments, stretch, 1)
                                                 : 0;
    const FlowInput input = aggregate_input(text, arguments, function, kind == FLOW_LAST);
    FlowNode node = builder_node_over(builder, kind, input.node);
    node.aggregate = input.aggregate;
    node.fraction = input.fraction;
    node.distance = distance;
    set_result_type(&node, node.aggregate);
    set_motion(&node, builder_node(builder, input.node));
    if (kind == FLOW_RUNNING) {
        const int resets = resets_of(text, arguments->since);
        PUSH(node.inputs) = (FlowInput){resets};
        text->add_extents(text, &node);
    }
    const int index = builder_add_node(builder, node);
    if (kind == FLOW_LAST || !aggregate_is_extreme(node.aggregate) ||
        !builder_node(builder, input.node)->has_slope)
        return index;
    /* The node has the extreme of the corners. A slope can have its own at either end. */
    const int parts[] = {input.node, index,
                         kind == FLOW_WINDOW ? ago_node(builder, input.node, distance) : NO_NODE};
    return slopes_extreme(text, parts, kind == FLOW_WINDOW ? 3 : 2,
                          node.aggregate == AGGREGATE_MIN);
}

static int function_node(NodeText *text, const CallArguments *arguments, const Function *function)
{
    FlowBuilder *builder = text->builder;
    const FlowKind kind = function->kind;
    const int64 distance =
        list_length(arguments->plain) == 1 ? 1
        : kind == FLOW_PREV
            ? argument_count(arguments, lsecond(arguments->plain), MAX_PREV)
            : argument_duration(arguments, lsecond(arguments->plain), kind == FLOW_EWMA);
    const int input = operand(text, arguments, function);
    if (kind == FLOW_AGO)
        return ago_node(builder, input, distance);
    FlowNode node = builder_node_over(builder, kind, builder_samples_of(builder, input));
    node.distance = distance;
    node.is_discrete = builder_node(builder, input)->is_discrete && kind != FLOW_EWMA;
    node.is_duration &= kind != FLOW_RATE;
    if (kind == FLOW_ELAPSED) {
        node.values = SCALAR_NUMBER;
        node.has_slope = node.is_duration = true;
    }
    return builder_add_node(builder, node);
}

static int over_keys(NodeText *text, const FuncCall *call, const Function *function)
{
    const Aggregate aggregate = function->aggregate;
    const CallArguments arguments = arguments_of(
        text, call,
        function->least_arguments > 1 ? "percentile(x, 0.95) OVER (PARTITION BY station)"
                                      : "avg(x) OVER (PARTITION BY station) or avg(x) OVER ()");
    if (function->kind != FLOW_WINDOW || aggregate == AGGREGATE_SLOPE ||
        aggregate_is_over_time(aggregate))
        formula_text_refuse(&text->text, FAULT_INVALID, call->location,
                            psprintf("%s() cannot be taken over keys", function->name),
                            "OVER goes with count, sum, avg, min, max, stddev, median and "
                            "percentile. Put this call inside one of those.");
    if (arguments.since || list_length(call->args) != function->least_arguments)
        formula_text_refuse(
            &text->text, FAULT_INVALID, call->location,
            psprintf("with OVER, %s() takes the values in force, and no stretch", function->name),
            "To have both, nest two calls, as in avg(avg(x, '5 min')) OVER ().");
    /* Values leave in any order, so the extremes are taken from the ranks too. */
    const bool is_ranked = aggregate == AGGREGATE_PERCENTILE || aggregate_is_extreme(aggregate);
    const double fraction = function->least_arguments > 1
                                ? argument_fraction(&arguments, lsecond(arguments.plain))
                            : aggregate == AGGREGATE_PERCENTILE ? 0.5
                                                                : aggregate == AGGREGATE_MAX;
    FlowNode node = group_node_over(text, call, aggregate == AGGREGATE_COUNT);
    node.aggregate = is_ranked ? AGGREGATE_PERCENTILE : aggregate;
    node.fraction = fraction;
    node.is_decimal &= aggregate != AGGREGATE_COUNT;
    node.is_duration &= aggregate != AGGREGATE_COUNT;
    return builder_add_node(text->builder, node);
}

static int add_input(const NodeText *text, int node, Use use)
{
    return node_add_input(text->node, 0, (FlowInput){node, use});
}

Node *call_in_formula(FormulaText *formula_text, const FuncCall *call)
{
    NodeText *text = (NodeText *)formula_text;
    const Function *function = find_function(strVal(linitial(call->funcname)));
    const FlowKind kind = function->kind;
    if (call->over) {
        const int group = over_keys(text, call, function);
        return node_leaf(add_input(text, group, USE_SAMPLES), builder_node(text->builder, group));
    }
    const CallArguments arguments = arguments_of(text, call, usage_of(function, false));
    const int stretches = kind == FLOW_WINDOW && !arguments.since;
    if (kind == FLOW_STEPS)
        formula_text_refuse(formula_text, FAULT_INVALID, call->location,
                            psprintf("%s() is for measures, not for formulas", function->name),
                            "Put it in the measures of a process, and test it with keep_if.");
    if (stretches && list_length(arguments.plain) == function->least_arguments)
        formula_text_refuse(formula_text, FAULT_INVALID, call->location,
                            psprintf("in a formula, %s() needs a stretch", function->name),
                            psprintf("Write it like %s. For one figure of each interval, put it in "
                                     "the measures of a process.",
                                     arguments.usage));
    check_arguments(&arguments, function, function->least_arguments + stretches,
                    function->most_arguments + stretches, "formula");
    if (kind == FLOW_CALENDAR)
        return leaf_param(add_input(text, calendar_node(&arguments), USE_VALUE), TIMESTAMPTZOID,
                          InvalidOid);
    if (kind == FLOW_FORMULA)
        return leaf_param(add_input(text, operand(text, &arguments, function), USE_ACTIVE), INT8OID,
                          InvalidOid);
    const int index =
        (kind == FLOW_WINDOW ? aggregate_node : function_node)(text, &arguments, function);
    const FlowNode *node = builder_node(text->builder, index);
    return node_leaf(add_input(text, index, node->values == SCALAR_TRUTH ? USE_TRUTH : USE_VALUE),
                     node);
}

static bool counts_its_own(const CallArguments *arguments, const Function *function)
{
    const NodeText *text = arguments->text;
    const Spec *spec = text->builder->spec;
    const Process *owner = spec_process(spec, text->owner);
    const ColumnRef *name = linitial(arguments->plain);
    if (function->aggregate != AGGREGATE_COUNT || owner->is_signal || !IsA(name, ColumnRef) ||
        list_length(name->fields) != 1 || !IsA(linitial(name->fields), String) ||
        formula_text_find_process(&text->text, spec->pattern, name) != text->owner)
        return false;
    if (spec->origins[text->owner].split_by && owner->shaping.merge_gap != NO_MERGING)
        formula_text_refuse(
            &text->text, FAULT_UNSUPPORTED, arguments->call->location,
            "a piece that split_by cuts off cannot count what was merged into the whole",
            "Give the same rows to a second process without steps, and count that one.");
    return true;
}

/* The value some time before a bound is what `ago` gives at the bound. */
static FlowInput measure_input(NodeText *text, const CallArguments *arguments,
                               const Function *function)
{
    const int base = text->node->inputs.items[STEPS_BASE].node;
    if (arguments->plain == NIL || counts_its_own(arguments, function))
        return (FlowInput){base, USE_EXTENT,
                           arguments->plain == NIL ? AGGREGATE_LENGTH : AGGREGATE_MERGED,
                           (int)(function - functions)};
    const Duration offset =
        list_length(arguments->plain) > function->least_arguments
            ? argument_duration(arguments, lsecond(arguments->plain), -UNBOUNDED)
            : 0;
    FlowInput input = aggregate_input(text, arguments, function, false);
    if (offset < 0)
        input.node = ago_node(text->builder, input.node, -offset);
    else if (offset > 0) {
        input.aggregate =
            input.aggregate == AGGREGATE_AT_START ? AGGREGATE_AFTER_START : AGGREGATE_AFTER_END;
        input.offset = offset;
    }
    return input;
}

Node *call_in_measure(FormulaText *formula_text, const FuncCall *call)
{
    NodeText *text = (NodeText *)formula_text;
    const Function *function = find_function(strVal(linitial(call->funcname)));
    const Aggregate aggregate = function->aggregate;
    const CallArguments arguments = arguments_of(text, call, usage_of(function, true));
    const bool has_stretch =
        arguments.since || list_length(arguments.plain) == function->most_arguments + 1;
    if (call->over ||
        (function->kind != FLOW_STEPS && (function->kind != FLOW_WINDOW || has_stretch)))
        formula_text_refuse(
            formula_text, FAULT_INVALID, call->location,
            psprintf("%s() gives a value at each time, not one for an interval", function->name),
            has_stretch && function->kind == FLOW_WINDOW
                ? psprintf("Write it like %s, or put it inside a function of measures.",
                           arguments.usage)
                : "Put it inside a function of measures, as in max(rate(x)). For the day of an "
                  "interval, "
                  "use its start.");
    check_arguments(&arguments, function,
                    aggregate == AGGREGATE_DURATION ? 0 : function->least_arguments,
                    function->most_arguments, "measure");

    const FlowInput input = measure_input(text, &arguments, function);
    const int place = node_add_input(text->node, STEPS_AGGREGATES, input);
    if (place == STEPS_AGGREGATES + MAX_AGGREGATES)
        formula_text_refuse(
            formula_text, FAULT_LIMIT, call->location,
            psprintf("the measures of a process call more than %d functions", MAX_AGGREGATES),
            "Move some to a second process.");
    if (aggregate == AGGREGATE_DURATION || aggregate == AGGREGATE_TIME_OF_MIN ||
        aggregate == AGGREGATE_TIME_OF_MAX)
        return leaf_param(PAYLOAD_OF_INPUT(place),
                          aggregate == AGGREGATE_DURATION ? INTERVALOID : TIMESTAMPTZOID,
                          InvalidOid);
    FlowNode result = *builder_node(text->builder, input.node);
    set_result_type(&result, aggregate);
    return node_leaf(PAYLOAD_OF_INPUT(place), &result);
}
