#include "core/flow/exact_sum.h"

#include <math.h>

#include "core/time/moment.h"

#define DIGIT_BITS 32
#define DIGIT_MASK ((INT64_C(1) << DIGIT_BITS) - 1)
#define MAX_ADDITIONS (1 << 28)
#define FRACTION_BITS 52
#define LEAST_EXPONENT (-1074)
/* Enough for the square of a sum of 2^63 numbers, from the least to the greatest. */
#define MAX_DIGITS 160

/* Makes room for the digits low .. high - 1. */
static void cover(Digits *number, int low, int high)
{
    int had = number->digits.count;
    if (had == 0)
        number->low = low;
    int below = (int)max64(0, number->low - low);
    int count = below + (int)max64(had, high - number->low);
    RESERVE(number->digits, count);
    int64_t *digits = number->digits.items;
    memmove(digits + below, digits, sizeof(int64_t) * had);
    memset(digits, 0, sizeof(int64_t) * below);
    memset(digits + below + had, 0, sizeof(int64_t) * (count - below - had));
    number->digits.count = count;
    number->low -= below;
}

/* Afterwards only the top digit can be negative, and none is above DIGIT_MASK. */
static void carry(Digits *number)
{
    for (int i = 0; i < number->digits.count; i++) {
        int64_t excess = number->digits.items[i] >> DIGIT_BITS;
        if (i + 1 == number->digits.count && (excess == 0 || excess == -1))
            break;
        if (i + 1 == number->digits.count)
            PUSH(number->digits) = 0;
        number->digits.items[i] &= DIGIT_MASK;
        number->digits.items[i + 1] += excess;
    }
    number->additions = 0;
}

/* Adds sign * magnitude * 2^exponent. */
static inline void add_bits(Digits *number, uint64_t magnitude, int exponent, int64_t sign)
{
    int low = exponent >> 5;
    Wide shifted = (Wide)magnitude << (exponent & (DIGIT_BITS - 1));
    if (low < number->low || low + 3 > number->low + number->digits.count || !number->digits.count)
        cover(number, low, low + 3);
    int64_t *digits = number->digits.items + (low - number->low);
    for (int i = 0; i < 3; i++)
        digits[i] += sign * (int64_t)(shifted >> (i * DIGIT_BITS) & DIGIT_MASK);
    if (++number->additions == MAX_ADDITIONS)
        carry(number);
}

void exact_sum_add(ExactSum *sum, double number, int times, SecondSum second)
{
    uint64_t bits = (uint64_t)scalar_of_number(number).word;
    int biased = (int)(bits >> FRACTION_BITS & 0x7FF);
    uint64_t magnitude = (bits & ((UINT64_C(1) << FRACTION_BITS) - 1)) | (uint64_t)(biased > 0)
                                                                             << FRACTION_BITS;
    int exponent = LEAST_EXPONENT + biased - (biased > 0);
    ASSERT(!isnan(number));
    sum->count += times;
    if (isinf(number))
        sum->infinities[number > 0] += times;
    else if (magnitude != 0) {
        add_bits(&sum->sum, magnitude, exponent, number < 0 ? -times : times);
        if (second == SUM_OF_MAGNITUDES)
            add_bits(&sum->second, magnitude, exponent, times);
        if (second == SUM_OF_SQUARES) {
            Wide square = (Wide)magnitude * magnitude;
            add_bits(&sum->second, (uint64_t)square, 2 * exponent, times);
            add_bits(&sum->second, (uint64_t)(square >> 64), 2 * exponent + 64, times);
        }
    }
    if (sum->count == 0)
        exact_sum_clear(sum);
}

void exact_sum_clear(ExactSum *sum)
{
    sum->count = sum->infinities[0] = sum->infinities[1] = 0;
    sum->sum.digits.count = sum->second.digits.count = 0;
}

void exact_sum_free(ExactSum *sum)
{
    host_free(sum->sum.digits.items);
    host_free(sum->second.digits.items);
}

/* A number without its sign, with no zero at either end: the same for equal numbers. */
typedef struct Magnitude {
    uint32_t digits[MAX_DIGITS];
    int low;
    int count;
    bool is_negative;
} Magnitude;

static void magnitude_of(Digits *number, Magnitude *result)
{
    carry(number);
    int64_t rest = 0;
    result->is_negative = number->digits.count > 0 && LAST(number->digits) < 0;
    result->low = number->low;
    result->count = 0;
    ASSERT(number->digits.count < MAX_DIGITS);
    for (int i = 0; i <= number->digits.count; i++, rest >>= DIGIT_BITS) {
        if (i < number->digits.count)
            rest += result->is_negative ? -number->digits.items[i] : number->digits.items[i];
        result->digits[result->count] = (uint32_t)(rest & DIGIT_MASK);
        if (result->count > 0 || result->digits[0] != 0)
            result->count++;
        else
            result->low++;
    }
    while (result->count > 0 && result->digits[result->count - 1] == 0)
        result->count--;
}

/* The number is the result times 2^(32 * scale). Three digits have more bits than a double needs.
 */
static long double leading_digits(Digits *number, int *scale)
{
    Magnitude magnitude;
    long double value = 0;
    magnitude_of(number, &magnitude);
    int first = (int)max64(0, magnitude.count - 3);
    for (int i = magnitude.count - 1; i >= first; i--)
        value = value * (DIGIT_MASK + 1) + magnitude.digits[i];
    *scale = magnitude.low + first;
    return magnitude.is_negative ? -value : value;
}

static Scalar divided_sum(ExactSum *sum, int64_t divisor)
{
    int scale;
    if (sum->count == 0)
        return SCALAR_NULL;
    if (sum->infinities[0] || sum->infinities[1])
        return scalar_of_number(!sum->infinities[0]   ? INFINITY
                                : !sum->infinities[1] ? -INFINITY
                                                      : NAN);
    double quotient = (double)(leading_digits(&sum->sum, &scale) / (long double)divisor);
    return scalar_of_number(ldexp(quotient, DIGIT_BITS * scale));
}

Scalar exact_sum_total(ExactSum *sum)
{
    return divided_sum(sum, 1);
}

Scalar exact_sum_mean(ExactSum *sum)
{
    return divided_sum(sum, sum->count);
}

double exact_sum_of_magnitudes(ExactSum *sum)
{
    int scale;
    const double leading = (double)leading_digits(&sum->second, &scale);
    return ldexp(leading, DIGIT_BITS * scale);
}

/* count * squares - sum^2 is exact too, so that equal numbers give 0. */
Scalar exact_sum_deviation(ExactSum *sum)
{
    if (sum->count < 2)
        return SCALAR_NULL;
    if (sum->infinities[0] || sum->infinities[1])
        return scalar_of_number(NAN);
    Magnitude total;
    Magnitude squares;
    Digits spread = {0};
    int scale;
    magnitude_of(&sum->sum, &total);
    magnitude_of(&sum->second, &squares);
    for (int i = 0; i < squares.count; i++)
        for (int half = 0; half < 2; half++)
            add_bits(&spread,
                     (uint64_t)squares.digits[i] * (sum->count >> (half * DIGIT_BITS) & DIGIT_MASK),
                     DIGIT_BITS * (squares.low + i + half), 1);
    for (int i = 0; i < total.count; i++)
        for (int j = 0; j < total.count; j++)
            add_bits(&spread, (uint64_t)total.digits[i] * total.digits[j],
                     DIGIT_BITS * (2 * total.low + i + j), -1);
    long double variance = leading_digits(&spread, &scale) / sum->count / (sum->count - 1);
    host_free(spread.digits.items);
    return scalar_of_number(ldexp((double)sqrtl(variance), DIGIT_BITS / 2 * scale));
}

static void code_digits(Codec *codec, Digits *number)
{
    Magnitude magnitude = {.count = 0};
    if (codec->output)
        magnitude_of(number, &magnitude);
    const int count = codec_count(codec, magnitude.count);
    if (count == 0)
        return;
    const bool is_negative = codec_flag(codec, magnitude.is_negative);
    const int low = (int)codec_signed(codec, magnitude.low);
    codec_require(count < MAX_DIGITS && low > -MAX_DIGITS && low < MAX_DIGITS);
    for (int i = 0; i < count; i++) {
        const int64_t digit = (int64_t)codec_unsigned(codec, magnitude.digits[i]) & DIGIT_MASK;
        if (!codec->output)
            add_bits(number, digit, (low + i) * DIGIT_BITS, is_negative ? -1 : 1);
    }
}

void exact_sum_code(Codec *codec, ExactSum *sum)
{
    sum->count = codec_signed(codec, sum->count);
    if (sum->count == 0)
        return;
    sum->infinities[0] = codec_signed(codec, sum->infinities[0]);
    sum->infinities[1] = codec_signed(codec, sum->infinities[1]);
    code_digits(codec, &sum->sum);
    code_digits(codec, &sum->second);
}
