/* Reads a number from a field of a jsonb column, without the text that (payload->>'x')::float8
 * makes. */
#pragma once

#include "pg/rows/fingerprint.h"

#include "nodes/primnodes.h"

typedef struct JsonField {
    const Var *column;
    Bytespan name;
    Oid type; /* This is float8 or numeric. */
} JsonField;

/* A value with a short header is not aligned, so it is copied into one of these. */
typedef union JsonCopy {
    double alignment;
    char bytes[VARHDRSZ + VARATT_SHORT_MAX];
} JsonCopy;

/* Returns the planned expression with a variable in place of such a field, if it sets `field`. */
Node *json_field_take_out(Node *planned, JsonField *field);
/* Returns the field as a numeric, or 0 if the payload is toasted or has no number there. */
Datum json_field_find(const JsonField *field, Datum payload, JsonCopy *copy);
