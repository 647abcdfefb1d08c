/* Turns the text of a formula, with the formulas in its arguments, into nodes of a flow. */
#pragma once

#include "pg/catalog/flow_builder.h"

void process_refuse_uncertain(const Process *process, bool counts_clock_error, const char *what);
int text_named_node(NodeText *text, const ColumnRef *name);
/* Returns the tree that a constant or an attribute stands for. `place_of` gives the leaves. */
Node *text_timeless_tree(NodeText *text, int index, int (*place_of)(NodeText *text, int attribute));
/* Errors name this text until subject_leave. */
void text_enter(NodeText *text, FlowBuilder *builder, int owner, FlowNode *node, const char *part,
                const char *source);
const Expression *text_expression(const NodeText *text, Node *tree);
/* Returns the analysed tree, in which no leaf has a slope. */
Node *text_without_slopes(NodeText *text, Node *tree);
void text_make_signal(const NodeText *text, Node *tree);
/* An attribute begins no formula. Where nothing else does, that begins with the key's first row. */
void text_begin_with_key(const NodeText *text, FlowNode *node, bool needs_key);
/* Fills in the text's node, as a predicate, a signal or a constant. Returns the analysed tree. */
Node *text_analyse_formula(NodeText *text, Node *raw);
/* Returns a node that has an attribute's value as a signal has, or that of a formula of those. */
int text_signal_of_timeless(NodeText *outer, int index);
FlowNode node_steps_on(int base, int process);
/* Returns the one leaf that the tree is, or NO_NODE. */
int node_lone_input(const FlowNode *node, const Node *tree);
