#include "core/flow/exact_sum.h"

void exact_sum_add_weighted(ExactSum *sum, double number, int64_t weight)
{
    if (isinf(number))
        sum->infinities[number > 0] += weight;
    else if (!isnan(number))
        big_add(&sum->sum, term_product(term_of(number), term_of_integer(weight)), 1);
}

void exact_sum_clear(ExactSum *sum)
{
    sum->count = sum->infinities[0] = sum->infinities[1] = 0;
    sum->sum.limbs.count = sum->second.limbs.count = 0;
}

void exact_sum_free(ExactSum *sum)
{
    host_free(sum->sum.limbs.items);
    host_free(sum->second.limbs.items);
}

double exact_sum_divided(const ExactSum *sum, int64_t divisor)
{
    if (exact_sum_is_finite(sum))
        return rounded_over(big_round(&sum->sum), (long double)divisor);
    return !sum->infinities[0] ? INFINITY : !sum->infinities[1] ? -INFINITY : NAN;
}

double exact_sum_of_magnitudes(const ExactSum *sum)
{
    return rounded_over(big_round(&sum->second), 1);
}

/* count * squares - sum^2 is exact too, so that equal numbers give 0. */
Scalar exact_sum_deviation(const ExactSum *sum)
{
    if (sum->count < 2)
        return SCALAR_NULL;
    if (!exact_sum_is_finite(sum))
        return scalar_of_number(NAN);
    const Rounded spread = big_cross(sum->count, &sum->second, &sum->sum, &sum->sum);
    const long double variance = spread.leading / ((long double)sum->count * (sum->count - 1));
    return scalar_of_number(scaled_by_half_limbs((double)sqrtl(variance), spread.scale));
}

void exact_sum_code_sums(Codec *codec, ExactSum *sum)
{
    sum->infinities[0] = codec_signed(codec, sum->infinities[0]);
    sum->infinities[1] = codec_signed(codec, sum->infinities[1]);
    big_code(codec, &sum->sum);
    big_code(codec, &sum->second);
}

void exact_sum_code(Codec *codec, ExactSum *sum)
{
    sum->count = codec_signed(codec, sum->count);
    exact_sum_code_sums(codec, sum);
}
