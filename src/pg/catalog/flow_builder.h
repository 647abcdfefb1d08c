/* What the parts of spec_analyse share while they turn formulas into the nodes of a flow. */
#pragma once

#include "pg/catalog/formula_text.h"

#define MAX_CALL_NESTING 16

typedef struct FlowBuilder {
    Spec *spec;
    FlowPlan *plan;
    SlotSet states_begun; /* with no node yet, its name is part of a cycle */
    SlotSet has_line;
    int line_of[MAX_SLOTS]; /* The name of a signal with linear interpolation stands for this. */
    /* Gives the node that a process's name stands for, and builds it if it is the first to ask. */
    int (*build_state)(struct FlowBuilder *builder, int process);
} FlowBuilder;

/* One text, or a formula written in place in it, on its way to a node. */
typedef struct NodeText {
    FormulaText text;
    FlowBuilder *builder;
    int owner;      /* the process whose text it is */
    FlowNode *node; /* its leaves are this one's inputs */
    SlotSet named;  /* the processes that it names, other than constants */
    int nesting;
    /* Gives the node of a function's argument. */
    int (*argument)(struct NodeText *text, Node *raw);
    /* Adds all processes that the text names to a node, which then begins as the formula does. */
    void (*add_extents)(struct NodeText *text, FlowNode *node);
    /* Gives the node of an aggregate's argument under OVER. It is a signal of numbers. */
    int (*gathered)(struct NodeText *text, const FuncCall *call, bool only_counts);
    bool has_slopes;
    bool has_unnamed_rows; /* It rests on a group's rows, or on its key's through an attribute. */
} NodeText;

static inline const FlowNode *builder_node(const FlowBuilder *builder, int index)
{
    return &builder->plan->nodes.items[index];
}

static inline int builder_add_node(FlowBuilder *builder, FlowNode node)
{
    if (builder->plan->nodes.count == MAX_FLOW_NODES)
        RAISE(FAULT_LIMIT, psprintf("the formulas have more than %d parts", MAX_FLOW_NODES),
              .hint = "Give a part that recurs a process of its own.");
    FOR_EACH (input, node.inputs)
        node.is_keyed |= builder_node(builder, input->node)->is_keyed && node.kind != FLOW_GROUP;
    PUSH(builder->plan->nodes) = node;
    return builder->plan->nodes.count - 1;
}

/* Such a node rests on no rows. Its value is in force at all times. */
static inline bool node_is_timeless(const FlowNode *node)
{
    return node->kind == FLOW_CONSTANT || node->kind == FLOW_ATTRIBUTE;
}

/* Returns the node with the same samples that need not wait for the next one. */
static inline int builder_samples_of(const FlowBuilder *builder, int index)
{
    const FlowNode *node = builder_node(builder, index);
    return node->kind == FLOW_LINE ? node->inputs.items[0].node : index;
}

/* Returns a node whose values are of the same type as those of its one input, but have no slope. */
static inline FlowNode builder_node_over(const FlowBuilder *builder, FlowKind kind, int input)
{
    const FlowNode *from = builder_node(builder, input);
    FlowNode node = {kind,
                     from->values,
                     .process = -1,
                     .type = from->type,
                     .is_decimal = from->is_decimal,
                     .is_duration = from->is_duration};
    PUSH(node.inputs) = (FlowInput){input};
    return node;
}

static inline int builder_add_line(FlowBuilder *builder, int input)
{
    FlowNode line = builder_node_over(builder, FLOW_LINE, input);
    line.has_slope = true;
    return builder_add_node(builder, line);
}

static inline bool inputs_are_equal(const FlowInput *a, const FlowInput *b)
{
    return a->node == b->node && a->use == b->use && a->aggregate == b->aggregate &&
           a->function == b->function && a->fraction == b->fraction && a->offset == b->offset;
}

/* Returns its place. Those before `first` are not shared. */
static inline int node_add_input(FlowNode *node, int first, FlowInput input)
{
    for (int place = first; place < node->inputs.count; place++)
        if (inputs_are_equal(&node->inputs.items[place], &input))
            return place;
    PUSH(node->inputs) = input;
    return node->inputs.count - 1;
}
