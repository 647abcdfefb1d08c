/* What a process reads from its source, although its spec does not say so. */
#pragma once

#include "pg/catalog/spec.h"

#include "parser/parse_node.h"

/*
 * A test of whether these expressions, of which the second may be NULL, would judge a NaN. Returns
 * NULL if they can't, or if the process's own text names NaN.
 */
Node *nan_test(const Origin *origin, Node *holds, Node *releases);
/* The identity or serial column in the table's primary key, or NULL. */
const char *tie_column(Oid table);
/* For a process without an id: what says which row of one time is the later one, or NULL. */
Node *tie_breaker(const Spec *spec, int process, ParseState *parser);
