/* A binary number of any length, to which doubles and their products add without rounding. */
#pragma once

#include <math.h>

#include "core/base/codec.h"
#include "core/base/scalar.h"

#define LIMB_BITS 64

__extension__ typedef unsigned __int128 TwoLimbs;

/* It is the sum of limbs[i] * 2^(64 * (low + i)), in two's complement. A zeroed one is 0. */
typedef struct BigNumber {
    VECTOR(uint64_t) limbs;
    int low;
} BigNumber;

/* This is magnitude * 2^exponent, with a sign. */
typedef struct Term {
    TwoLimbs magnitude;
    int exponent;
    bool is_negative;
} Term;

/* This is leading * 2^(64 * scale), which can be more than any double. */
typedef struct Rounded {
    long double leading;
    int scale;
} Rounded;

/* The number is finite. */
static inline Term term_of(double number)
{
    const uint64_t bits = (uint64_t)scalar_of_number(number).word;
    const int biased = (int)(bits >> 52 & 0x7FF);
    const uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    return (Term){fraction | (uint64_t)(biased > 0) << 52, biased - (biased > 0) - 1074,
                  bits >> 63};
}

static inline Term term_of_integer(int64_t integer)
{
    return (Term){integer < 0 ? -(uint64_t)integer : (uint64_t)integer, 0, integer < 0};
}

/* Each has at most 64 bits. */
static inline Term term_product(Term a, Term b)
{
    return (Term){(TwoLimbs)(uint64_t)a.magnitude * (uint64_t)b.magnitude, a.exponent + b.exponent,
                  a.is_negative != b.is_negative};
}

/* Makes room for the limbs from `low` up to `high`. */
void big_cover(BigNumber *number, int low, int high);

/* `times` is 1 or -1. A term lies in three limbs, and a fourth takes all that is carried. */
static inline void big_add(BigNumber *number, Term term, int times)
{
    const int low = term.exponent >> 6;
    const int shift = term.exponent & (LIMB_BITS - 1);
    if (term.magnitude == 0)
        return;
    if (low < number->low || low + 4 > number->low + number->limbs.count)
        big_cover(number, low, low + 4);
    uint64_t *limb = number->limbs.items + (low - number->low);
    const uint64_t *end = number->limbs.items + number->limbs.count;
    const TwoLimbs had = (TwoLimbs)limb[1] << LIMB_BITS | limb[0];
    const TwoLimbs lower = term.magnitude << shift;
    const uint64_t upper = (uint64_t)(term.magnitude >> LIMB_BITS) >> 1 >> (LIMB_BITS - 1 - shift);
    const bool subtracts = term.is_negative != (times < 0);
    const TwoLimbs result = subtracts ? had - lower : had + lower;
    uint64_t carry = upper + (subtracts ? had < lower : result < had);
    limb[0] = (uint64_t)result;
    limb[1] = (uint64_t)(result >> LIMB_BITS);
    for (limb += 2; carry != 0 && limb < end; limb++)
        carry = subtracts ? __builtin_sub_overflow(*limb, carry, limb)
                          : __builtin_add_overflow(*limb, carry, limb);
}

/* These depend on the values alone, not on how they came about. */
Rounded big_round(const BigNumber *number);
/* Returns count * a - b * c. */
Rounded big_cross(int64_t count, const BigNumber *a, const BigNumber *b, const BigNumber *c);
void big_code(Codec *codec, BigNumber *number);

/* Returns number * 2^(32 * half_limbs). */
static inline double scaled_by_half_limbs(double number, int half_limbs)
{
    return half_limbs > -32 && half_limbs < 32
               ? number * word_as_number((int64_t)(1023 + 32 * half_limbs) << 52)
               : ldexp(number, 32 * half_limbs);
}

static inline double rounded_over(Rounded number, long double divisor)
{
    return scaled_by_half_limbs((double)(number.leading / divisor), 2 * number.scale);
}
