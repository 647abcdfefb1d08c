/* The argument `options`, which gives columns to some processes for one call. */
#pragma once

#include "pg/catalog/definition.h"

/* Raises an error unless the value is an object. */
JsonbIterator *iterate_options(const JsonbValue *value);
/* Returns a stored spec's definition, in which the options overrule the columns. */
Jsonb *definition_with_options(Jsonb *definition, Jsonb *options);
