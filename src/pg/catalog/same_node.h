/* Tells which parts of a spec an edit has left alone. */
#pragma once

#include "pg/catalog/spec.h"

/* Whether two processes read the same rows in the same way. */
bool origins_are_same(const Origin *a, const Origin *b);
/* Whether two nodes of two specs give the same track for the same rows. */
bool nodes_are_same(const Spec *spec, const FlowNode *node, const Spec *other_spec,
                    const FlowNode *other);
