/*
 * A signal keeps its SQL type in formulas, but the core carries its values as numbers or as texts.
 * These functions lead from one form to the other.
 */
#pragma once

#include "pg/catalog/spec.h"

#include "catalog/pg_type.h"

SignalType signal_type_of(const Node *expression);
/* The expression as a float8 or a text. */
Node *signal_carried(Node *expression);
/* A parameter that takes a value from the core, as an expression of the signal's type. */
Node *signal_leaf(int place, SignalType type);
void node_set_type(FlowNode *node, SignalType type);
SignalType node_type(const FlowNode *node);
/* The same as signal_leaf, for a value of any node. */
Node *node_leaf(int place, const FlowNode *node);

static inline Oid signal_carrier(Oid type)
{
    return type == FLOAT8OID || type == NUMERICOID ? FLOAT8OID : TEXTOID;
}
