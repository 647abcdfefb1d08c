#include "pg/catalog/group_nodes.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"

#include "pg/catalog/signal_type.h"

static int partition_of(const NodeText *text, const WindowDef *window)
{
    Spec *spec = text->builder->spec;
    if (window->name || window->refname || window->orderClause ||
        window->frameOptions != FRAMEOPTION_DEFAULTS)
        formula_text_refuse(&text->text, FAULT_SYNTAX, window->location,
                            "OVER takes only PARTITION BY here",
                            "It goes over the keys, not over time. For a stretch of time, write "
                            "avg(x, '5 min').");
    if (window->partitionClause == NIL)
        return NO_PARTITION;
    const ColumnRef *name = linitial(window->partitionClause);
    const int process = list_length(window->partitionClause) == 1 && IsA(name, ColumnRef) &&
                                list_length(name->fields) == 1 &&
                                IsA(linitial(name->fields), String)
                            ? formula_text_find_process(&text->text, spec->pattern, name)
                            : -1;
    if (process < 0 || !spec_process(spec, process)->is_attribute ||
        !spec_process(spec, process)->keyed)
        formula_text_refuse(&text->text, FAULT_INVALID, exprLocation((const Node *)name),
                            "PARTITION BY needs the name of one attribute that has a key",
                            "Name a column of the assets. To group by several, give an attribute a "
                            "value such as site || '/' || line.");
    spec_process(spec, process)->is_used = true;
    return process;
}

static bool rests_on_group(const FlowPlan *plan, int node)
{
    bool is_needed[MAX_FLOW_NODES] = {false};
    is_needed[node] = true;
    flow_plan_close(plan, is_needed);
    for (int index = 0; index <= node; index++)
        if (is_needed[index] && plan->nodes.items[index].kind == FLOW_GROUP)
            return true;
    return false;
}

FlowNode group_node_over(NodeText *text, const FuncCall *call, bool only_counts)
{
    FlowBuilder *builder = text->builder;
    const int partition = partition_of(text, call->over);
    const int input = text->gathered(text, call, only_counts);
    FlowNode node = builder_node_over(builder, FLOW_GROUP, input);
    if (rests_on_group(builder->plan, input))
        formula_text_refuse(&text->text, FAULT_UNSUPPORTED, call->location,
                            "the argument of a call with OVER rests on another one",
                            "Monitor the inner one in a spec of its own, and read its live table.");
    if (builder->plan->group_node_count > 0 && partition != builder->spec->partition)
        formula_text_refuse(&text->text, FAULT_UNSUPPORTED, call->location,
                            "the calls with OVER of one spec must have the same PARTITION BY",
                            "Give the other grouping a spec of its own.");
    if (node.values != SCALAR_NUMBER)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("with OVER, %s() needs numbers, not %s", strVal(linitial(call->funcname)),
                       format_type_be(node_type(builder_node(builder, input)).oid)),
                errhint("Only count takes other types. Make a number of it with a cast, or a "
                        "duration with extract(epoch FROM d)."));
    builder->spec->partition = partition;
    node.group_place = builder->plan->group_node_count++;
    text->has_unnamed_rows = true;
    return node;
}
