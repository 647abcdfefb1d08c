/* The functions of formulas and of measures. */
#pragma once

#include "pg/catalog/flow_builder.h"

bool is_own_function_name(const char *name);
/* These are the hooks of a NodeText. */
Node *call_in_formula(FormulaText *text, const FuncCall *call);
Node *call_in_measure(FormulaText *text, const FuncCall *call);
