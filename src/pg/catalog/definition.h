/* Reads the fields of a definition, or of predrel.match's options. */
#pragma once

#include "pg/catalog/spec.h"

typedef struct Fields {
    JsonbContainer *object;
    const char *subject; /* for errors, such as: process "hot" */
} Fields;

/* A JSON null counts as missing. Numbers and booleans are read as their text. */
const char *fields_text(const Fields *fields, const char *name);
const char *fields_required_text(const Fields *fields, const char *name);
Duration fields_duration(const Fields *fields, const char *name, Duration otherwise);
bool fields_flag(const Fields *fields, const char *name, bool otherwise);
int64 fields_integer(const Fields *fields, const char *name, int64 otherwise);
/* These two give NULL if it is missing. */
JsonbValue *fields_value(const Fields *fields, const char *name);
JsonbContainer *fields_container(const Fields *fields, const char *name);
/* NULL after the last. */
JsonbContainer *fields_list_item(const Fields *fields, const char *list, int index);
/* Raises an error for any other name. `noun` is what the error calls one. */
void fields_check_names(const Fields *fields, const char *noun, const List *known);

/* NULL unless the value is an object. */
JsonbIterator *json_iterate_object(const JsonbValue *value);
bool json_next_member(JsonbIterator **iterator, char **name, JsonbValue *value);

char *json_scalar_text(const JsonbValue *value);

static inline JsonbValue json_text(const char *text)
{
    return (JsonbValue){jbvString, .val.string = {(int)strlen(text), unconstify(char *, text)}};
}
