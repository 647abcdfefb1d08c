/* What a detection has done, as EXPLAIN ANALYZE shows it. */
#pragma once

#include "pg/common/compat.h"

typedef enum ReadPath { READ_DIRECTLY = 1, READ_BY_EXECUTOR = 2, READ_FROM_SHARDS = 4 } ReadPath;

typedef struct Figures {
    int paths; /* ReadPaths */
    int workers;
    int detecting_workers;
    int64 rounds;
    int64 rows;
    int64 keys;
    int64 intervals;
} Figures;

static inline void figures_add(Figures *total, const Figures *part)
{
    total->paths |= part->paths;
    total->workers = Max(total->workers, part->workers);
    total->detecting_workers = Max(total->detecting_workers, part->detecting_workers);
    total->rounds += part->rounds;
    total->rows += part->rows;
    total->keys += part->keys;
    total->intervals += part->intervals;
}
