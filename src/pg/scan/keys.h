/* A set of keys, in the order in which a row store gives them back. */
#pragma once

#include "pg/rows/value_type.h"

#include "utils/array.h"

#include "core/base/vector.h"

typedef VECTOR(Datum) Keys;

/* From an array of text, passing over NULLs. */
const Keys *keys_parse(ValueType *type, ArrayType *texts);
ArrayType *keys_print(const Keys *keys, ValueType *type);
bool keys_include(const Keys *keys, ValueType *type, Datum key);
/* This also drops the keys that repeat. */
void keys_sort(Keys *keys, ValueType *type);
