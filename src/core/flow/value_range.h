/* What an expression can give while each of its leaves stays within a range of values. */
#pragma once

#include <math.h>

#include "core/flow/expression.h"

/* This bound stands for any number. Sums and products of two such numbers are still finite. */
#define ANY_NUMBER 1e150

/* A truth is 0 or 1. The range has no number if `low` is above `high`. */
typedef struct ValueRange {
    double low;
    double high;
    bool may_be_null;
} ValueRange;

#define EMPTY_RANGE ((ValueRange){INFINITY, -INFINITY, false})
#define NULL_RANGE ((ValueRange){INFINITY, -INFINITY, true})

static inline bool range_has_numbers(ValueRange range)
{
    return range.low <= range.high;
}

static inline bool range_has(ValueRange range, double number)
{
    return number >= range.low && number <= range.high;
}

/* NaN stands for NULL. */
static inline ValueRange range_of(double number)
{
    return isnan(number) ? NULL_RANGE : (ValueRange){number, number, false};
}

static inline ValueRange range_of_scalar(ScalarKind kind, Scalar value)
{
    return value.is_null
               ? NULL_RANGE
               : range_of(kind == SCALAR_NUMBER ? word_as_number(value.word) : (double)value.word);
}

static inline ValueRange range_hull(ValueRange a, ValueRange b)
{
    return (ValueRange){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high,
                        a.may_be_null || b.may_be_null};
}

/* Allows for a result that is rounded, also to a decimal. */
ValueRange range_with_rounding(ValueRange range);
/* Returns false if the expression has no program, or might fail for some values of the leaves. */
bool expression_range(const Expression *expression, const ValueRange *leaves, ValueRange *result);
