/*
 * Lets a condition such as `span @> at` use the B-tree or BRIN index on `at`, and prune partitions
 * by it. The planner sees only the cast of the column, so the bounds that the condition implies are
 * put beside it.
 */
#pragma once

void timestamp_index_install(void);
