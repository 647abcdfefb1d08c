/* Bounds on a time, as comparisons that the planner can prune partitions by and use an index for.
 */
#pragma once

#include "pg/common/host.h"

/* `expression operator constant`, with an operator of pg_catalog. */
Node *compare_with_constant(Node *expression, const char *operator, Oid type, Datum value);
/*
 * Conditions that hold if `time`, which is a timestamptz, a timestamp or a date, begins by `to` and
 * ends at `from` or later. An infinite bound gives none.
 */
List *stamp_bounds(Node *time, Moment from, Moment to);
/* No index can hold date_trunc('minute', at), but one on `at` serves. Others come back unchanged.
 */
Node *stamp_without_truncation(Node *time, Duration *most_cut_off);
