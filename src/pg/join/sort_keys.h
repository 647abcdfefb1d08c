/* Sorts rows in memory, by way of small keys that stand for them. */
#pragma once

#include "pg/join/join_row.h"

typedef struct SortKey {
    Moment first;
    uint32 group;
    uint32 place; /* the row's position, in units of MAXIMUM_ALIGNOF */
} SortKey;

/* It takes as much memory again while it runs. */
void sort_keys(SortKey *keys, size_t count);
