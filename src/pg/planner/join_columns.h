/*
 * The row that a sweep join's expressions read. From PostgreSQL 16 on, a column is written
 * differently above an outer join than below it, yet a CustomScan can know it in only one way.
 */
#pragma once

#include "pg/common/compat.h"

#include "nodes/pathnodes.h"

/* The columns of the inputs, each written as in `output`. False if there is no such one way. */
bool join_columns_list(List *inputs, List *output, List **columns);
/* A copy of an expression, or a list of them, with the columns written as in `columns`. */
List *join_columns_apply(List *columns, List *expressions);
