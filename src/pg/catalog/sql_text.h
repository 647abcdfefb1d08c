/* The SQL expressions in a spec, parsed by PostgreSQL and never pasted into a statement. */
#pragma once

#include "pg/catalog/spec.h"

#include "parser/parse_node.h"

/* While it is entered, errors name `what`, and point into `text`. */
typedef struct Subject {
    const char *what;
    const char *text;
    ErrorContextCallback callback;
} Subject;

void subject_enter(Subject *subject);
void subject_leave(const Subject *subject);

/* The raw tree of one expression. */
Node *sql_parse_raw(const char *text);
/* A parser that sees the columns of the process's source. */
ParseState *source_parser(const Spec *spec, int process);
Node *sql_parse(ParseState *parser, const char *text);
/* One of its expressions over the source, as written. */
Node *source_expression(const Spec *spec, int process, Role role);
/* NULL if there is no such cast. */
Node *sql_cast(ParseState *parser, Node *expression, Oid type, CoercionContext context);
/* Returns `value` where `condition` is true, and NULL elsewhere. */
Node *sql_only_where(Node *condition, Node *value);
/* Returns the ordinary column that the expression is, or NULL. The expression may be NULL. */
const Var *sql_as_column(const Node *expression);
/* What a key or an id of this type is read as. */
Oid key_type_for(Oid type);
bool expression_is_parallel_safe(Node *expression);
/* Whether it reads a system column or a whole row. */
bool reads_more_than_columns(Node *expression);
