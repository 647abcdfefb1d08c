/*
 * Takes the values with slopes out of an analysed formula. Arithmetic on them, and comparisons of
 * that, become nodes that are exact in time. Under any other function they are read and held.
 */
#pragma once

#include "pg/catalog/flow_builder.h"

/* Whether the tree's own value has a slope. */
bool slopes_moves(const NodeText *text, Node *tree);
/* For such a tree: makes the text's node one that follows it. */
void slopes_make_curve(NodeText *text, Node *tree);
/* Returns a tree that gives the same, and has no leaf with a slope. It adds to the node's inputs.
 */
Node *slopes_resolve(NodeText *text, Node *tree);
/* After that, has the node read only the inputs that this tree and its expression so far use. */
void slopes_stop_reading(NodeText *text, Node *tree);
/* Returns a node that holds this one's value, or the same node if it has no slope. */
int slopes_hold(const NodeText *text, int node);
/* Returns a node with the greatest of these, or the least. It skips those that are NULL. */
int slopes_extreme(const NodeText *text, const int *nodes, int count, bool is_least);
