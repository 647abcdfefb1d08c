/*
 * Count, sum, mean and deviation of a set of numbers that can also shrink. The sums are kept
 * without rounding, so a result depends on the set alone, not on what came and went before.
 */
#pragma once

#include "core/flow/big_number.h"

/* What is added up beside the numbers themselves. */
typedef enum SecondSum { NO_SECOND_SUM, SUM_OF_SQUARES, SUM_OF_MAGNITUDES } SecondSum;

/* A zeroed one is empty. */
typedef struct ExactSum {
    int64_t count;
    int64_t infinities[2]; /* negative, positive */
    BigNumber sum;
    BigNumber second;
} ExactSum;

/* `times` is 1 or -1. The number is not NaN. */
static inline void exact_sum_add(ExactSum *sum, double number, int times, SecondSum second)
{
    ASSERT(!isnan(number));
    sum->count += times;
    if (isinf(number)) {
        sum->infinities[number > 0] += times;
        return;
    }
    const Term term = term_of(number);
    big_add(&sum->sum, term, times);
    if (second == SUM_OF_MAGNITUDES)
        big_add(&sum->second, term_of(fabs(number)), times);
    if (second == SUM_OF_SQUARES)
        big_add(&sum->second, term_product(term, term), times);
}

/* Adds number * weight, and does not count it. A negative weight takes back a positive one. */
void exact_sum_add_weighted(ExactSum *sum, double number, int64_t weight);
void exact_sum_clear(ExactSum *sum);
void exact_sum_free(ExactSum *sum);
/* Equal sums have equal bytes. */
void exact_sum_code(Codec *codec, ExactSum *sum);
/* The same, after the count. */
void exact_sum_code_sums(Codec *codec, ExactSum *sum);

double exact_sum_divided(const ExactSum *sum, int64_t divisor);
/* It is NULL where SQL's aggregate is. */
Scalar exact_sum_deviation(const ExactSum *sum);
double exact_sum_of_magnitudes(const ExactSum *sum);

static inline bool exact_sum_is_finite(const ExactSum *sum)
{
    return !sum->infinities[0] && !sum->infinities[1];
}
