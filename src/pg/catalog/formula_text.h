/*
 * Has PostgreSQL analyse a formula, a measure or a condition. Names, and the calls of our own
 * functions, go to the hooks, which make leaves of them.
 */
#pragma once

#include "pg/catalog/formula.h"
#include "pg/catalog/sql_text.h"

typedef struct FormulaText {
    Subject subject;
    Node *(*name)(struct FormulaText *text, const ColumnRef *name);
    const List *functions; /* the names of ours that it can call, as Strings */
    Node *(*call)(struct FormulaText *text, const FuncCall *call);
    List *calls;  /* they stand in the raw tree as parameters */
    List *leaves; /* of the calls, once they are made */
} FormulaText;

/* The names inside a call with OVER stand for the processes of all keys of the group. */
typedef enum NameScope { NAMES_OF_OWN_KEY, ALL_NAMES } NameScope;

/* Within its subject. It changes the raw tree. */
Node *formula_text_analyse(FormulaText *text, Node *raw);
/* With an error unless it is boolean. */
Node *formula_text_require_boolean(const FormulaText *text, Node *tree);
/* Whether the name's part at `place` was written in double quotes. */
bool formula_text_is_quoted(const FormulaText *text, const ColumnRef *name, int place);
/* That part as it was typed: in its letter case, and not cut to 63 bytes. */
const char *formula_text_name(const FormulaText *text, const ColumnRef *name, int place);
/* The ColumnRefs of one part in the text, other than the measures of an origin if one is given. */
List *formula_text_names(const FormulaText *text, const Origin *with_measures, NameScope scope);
/* `location` is in the text, or -1. */
__attribute__((noreturn)) void formula_text_refuse(const FormulaText *text, FaultKind kind,
                                                   int location, const char *message,
                                                   const char *hint);
/* The process that a name of one part means, or -1. */
int formula_text_find_process(const FormulaText *text, const Pattern *pattern,
                              const ColumnRef *name);
/* The measure that the name's last part means, or NULL. */
const Measure *formula_text_find_measure(const FormulaText *text, const Origin *origin,
                                         const ColumnRef *name);
