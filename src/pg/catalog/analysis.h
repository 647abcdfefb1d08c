/* The last step in making a spec. */
#pragma once

#include "pg/catalog/spec.h"

/* Analyses its formulas, measures and conditions, and resolves and checks its pattern. */
void spec_analyse(Spec *spec);
/* Or measures, or conditions. */
bool spec_has_formulas(const Spec *spec);
