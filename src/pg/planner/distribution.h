/* What ANALYZE has found in a column of intervalts or timestamptz values. */
#pragma once

#include "pg/types/relation_test.h"

#include "nodes/pathnodes.h"

typedef struct Distribution {
    int common_count;
    Span *common;
    float4 *common_shares;
    int histogram_count; /* 0, or at least 2 */
    Span *histogram;     /* in order of starts */
    double rest;         /* the share of the rows that are neither NULL nor common */
    double distinct;
} Distribution;

/* False if nothing is known, or the user may not know it. */
bool distribution_load(PlannerInfo *root, Node *expression, Distribution *result);
double distribution_share_passing(const Distribution *column, const RelationTest *test);
/* The share of pairs in which a value of `column` stands in one of `relations` to one of `other`.
 */
double distribution_share_of_pairs(const Distribution *column, Allen relations, bool certain,
                                   const Distribution *other);
/* Without statistics. */
double relation_default_selectivity(Allen relations);
