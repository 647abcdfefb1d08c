/* A measure named severity says how bad an episode is. */
#pragma once

#include "pg/catalog/spec.h"

#include "utils/numeric.h"

/* Returns the first such measure, or NULL. */
const Measure *spec_severity(const Spec *spec);
/* Returns the greatest over the slots, or NULL if none of them is a number. */
Numeric severity_of(Jsonb *slots);
