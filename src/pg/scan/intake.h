/* Puts the tuples of a source into a load: from the heap's pages, or from the executor. */
#pragma once

#include "pg/scan/load.h"

typedef struct BlockRange {
    BlockNumber first;
    BlockNumber count; /* InvalidBlockNumber for the whole table */
} BlockRange;

#define ALL_BLOCKS ((BlockRange){0, InvalidBlockNumber})

/* `table` is one of source_scan_tables. */
void intake_table(Load *load, const SourceScan *scan, PlanState *table, BlockRange blocks);
/* Runs a started plan of any shape. */
void intake_plan(Load *load, const SourceScan *scan, QueryDesc *query);
/* This reads a mixed scan, each part in the way that suits it. */
void intake_parts(Load *load, const SourceScan *scan, const AppendState *append);
