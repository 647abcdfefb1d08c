/* The query of predrel.match. */
#pragma once

#include "pg/catalog/spec.h"

struct Query *match_query_analyse(const char *text);
/* `required` makes it an error if it has none. */
bool match_query_has(const struct Query *query, const char *name, bool required);
/* For a query with a column "process": tells of the columns that mean nothing to it. */
void match_query_check_columns(const struct Query *query, bool reads_value);
/* For a wide query: the column that a name means. NULL if there is none, and then `hint` is set. */
const TargetEntry *match_query_find(const struct Query *query, const char *name, bool is_quoted,
                                    const char **hint);
