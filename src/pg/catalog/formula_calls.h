/* The functions of formulas and of measures. */
#pragma once

#include "pg/catalog/flow_builder.h"

/* As Strings. */
List *own_function_names(void);
/* These are the hooks of a NodeText. */
Node *call_in_formula(FormulaText *text, const FuncCall *call);
Node *call_in_measure(FormulaText *text, const FuncCall *call);
