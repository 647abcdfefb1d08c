/*
 * In a long table, each rule takes only the rows of a few tags. A monitor stores those in its row,
 * so that a writer finds the monitors of a row without compiling any of the others. For each
 * process, predrel._monitor.tags has null, or the name of a column and its values.
 */
#pragma once

#include "pg/common/host.h"

#include "utils/jsonb.h"

/* A row can pass the filter only if the column has one of the values. */
typedef struct Tags {
    const Var *column; /* This is NULL if the filter says no such thing. */
    List *values;
} Tags;

Tags tags_of_filter(Node *filter);
/* Whether equal values of this type and collation have equal bytes, or are integers. */
bool can_be_tag(Oid type, Oid collation);
/* Returns one element of a stored array of texts. */
char *json_text_at(JsonbContainer *array, uint32 place);
