/* From the values that a query compares `key` with, to the keys of a request. */
#pragma once

#include "pg/catalog/spec.h"

#include "utils/array.h"

/*
 * The keys, as text, that can equal `value` or an element of it when their text is read as
 * `read_as`. NULL if that can't be told: '07' is one key of type text, but is read as the
 * integer 7.
 */
ArrayType *wanted_keys(const Spec *spec, Oid read_as, NullableDatum value, Oid type, bool is_list);
