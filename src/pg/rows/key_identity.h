/*
 * A key's state is stored under a text that all equal keys share. A hash would be simpler, but
 * would not survive a dump.
 */
#pragma once

#include "pg/rows/value_type.h"

/* For the state of a spec without keys, and for that of the shared streams alone. */
#define NO_KEY_IDENTITY ""

bool key_has_identity(const ValueType *type);
/* Of a type that has an identity. */
char *key_canonical_text(Oid type, Datum value);
const char *key_identity_of_text(const char *canonical);
/* `label` is the key as text. Under the spec's settings. */
const char *key_identity(const ValueType *type, Datum key, const char *label);
