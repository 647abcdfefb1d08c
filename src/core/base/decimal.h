/*
 * Decimal numbers of up to 15 digits, each carried as the double that is nearest to it. Two such
 * doubles compare as their decimals do. These functions keep arithmetic on them exact.
 */
#pragma once

#include <math.h>

#include "core/base/scalar.h"

#define DECIMAL_DIGITS 15

/* A double holds each of these exactly. */
static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
#define MAX_DECIMAL_PLACES 22

/* The power of ten that moves so many digits before the point, or 0 if the table has none. */
static inline double decimal_scale(double magnitude, int digits)
{
    const int binary_exponent = (int)(scalar_of_number(fabs(magnitude)).word >> 52) - 1023;
    /* 1233 / 4096 is just under the decimal logarithm of 2. */
    int places = digits - 1 - (binary_exponent * 1233 >> 12);
    if (places < 0 || places > MAX_DECIMAL_PLACES)
        return 0;
    places -= fabs(magnitude) * powers_of_ten[places] >= powers_of_ten[digits];
    return places < 0 ? 0 : powers_of_ten[places];
}

/* Rounds a result to the digits that operands of this magnitude can have. */
static inline double decimal_round(double number, double magnitude)
{
    const double scale = decimal_scale(magnitude, DECIMAL_DIGITS);
    return scale == 0 ? number : rint(number * scale) / scale + 0.0;
}

/* Returns false if the sum needs more digits. It is then only as exact as a sum of doubles. */
static inline bool decimal_add(double a, double b, double *sum)
{
    const double scale = decimal_scale(fabs(a) > fabs(b) ? a : b, DECIMAL_DIGITS);
    const double whole_a = rint(a * scale);
    const double whole_b = rint(b * scale);
    const bool is_exact = scale != 0 && whole_a / scale == a && whole_b / scale == b;
    *sum = is_exact ? (whole_a + whole_b) / scale : a + b;
    return is_exact || a == 0 || b == 0;
}
