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
/* NULL if missing. */
JsonbContainer *fields_container(const Fields *fields, const char *name);
/* All but `readings` and `has_releases`. */
void fields_read_shaping(const Fields *fields, Shaping *shaping);

char *json_scalar_text(const JsonbValue *value);
