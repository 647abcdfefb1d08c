/* A set of numbers in order, for percentiles. It can also shrink. */
#pragma once

#include "core/base/codec.h"

typedef struct RankedBlock {
    double *numbers;
    int count;
    double greatest;
} RankedBlock;

/* A zeroed one is empty. */
typedef struct RankedNumbers {
    VECTOR(RankedBlock) blocks;
    int64_t count;
    /* The last percentile lay in this block, and the next one will lie near it. */
    int cursor;
    int64_t before_cursor;
} RankedNumbers;

void ranked_add(RankedNumbers *ranked, double number);
/* The set has the number. */
void ranked_remove(RankedNumbers *ranked, double number);
/* This is SQL's percentile_cont. The set is not empty. */
double ranked_percentile(RankedNumbers *ranked, double fraction);
/* Leaves it empty and without memory. */
void ranked_free(RankedNumbers *ranked);
void ranked_code(Codec *codec, RankedNumbers *ranked);
