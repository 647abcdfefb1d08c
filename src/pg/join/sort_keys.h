/* Sorts rows in memory, by way of small keys that stand for them. */
#pragma once

#include "pg/join/join_row.h"

typedef struct SortKey {
    Moment first;
    uint32 group;
    uint32 place; /* the row's position, in units of MAXIMUM_ALIGNOF */
} SortKey;

/* `scratch` has room for as many. */
void sort_keys(SortKey *keys, SortKey *scratch, size_t count);
