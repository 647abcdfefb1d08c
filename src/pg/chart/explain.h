/* What a spec means, and what became of its rows in a real run. */
#pragma once

#include "pg/catalog/spec.h"

/* Adds its rows to the result of the call. */
void explain_spec(const Spec *spec, FunctionCallInfo call);
