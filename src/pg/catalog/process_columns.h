/* The columns of a process that a stored spec and the options of predrel.match have in common. */
#pragma once

#include "pg/catalog/definition.h"

void process_columns_read(const Fields *fields, Process *process, Origin *origin);
/* Returns their names, as Strings. */
List *process_column_names(void);
/* Once its origin is complete. */
void process_take_origin(Spec *spec, int index);
