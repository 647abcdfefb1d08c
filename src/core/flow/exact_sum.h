/*
 * Count, sum, mean and deviation of a set of numbers that can also shrink. The sums are kept
 * without rounding, so a result depends on the set alone, not on what came and went before.
 */
#pragma once

#include "core/base/codec.h"
#include "core/base/scalar.h"

/* The sum of digits[i] * 2^(32 * (low + i)). Carries wait until it is read. */
typedef struct Digits {
    VECTOR(int64_t) digits;
    int low;
    int additions; /* since the last carry */
} Digits;

/* What is added up beside the numbers themselves. */
typedef enum SecondSum { NO_SECOND_SUM, SUM_OF_SQUARES, SUM_OF_MAGNITUDES } SecondSum;

/* A zeroed one is empty. */
typedef struct ExactSum {
    int64_t count;
    int64_t infinities[2]; /* negative, positive */
    Digits sum;
    Digits second;
} ExactSum;

/* `times` is 1 or -1. The number is not NaN. */
void exact_sum_add(ExactSum *sum, double number, int times, SecondSum second);
void exact_sum_clear(ExactSum *sum);
void exact_sum_free(ExactSum *sum);
/* Equal sums have equal bytes. */
void exact_sum_code(Codec *codec, ExactSum *sum);
/* Each is NULL where SQL's aggregate is. */
Scalar exact_sum_total(ExactSum *sum);
Scalar exact_sum_mean(ExactSum *sum);
Scalar exact_sum_deviation(ExactSum *sum);
double exact_sum_of_magnitudes(ExactSum *sum);
