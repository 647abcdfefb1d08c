#include "core/flow/big_number.h"

#include "core/time/moment.h"

/* This is enough for the square of a sum of 2^63 doubles, from the least to the greatest. */
#define MAX_LIMBS 96
/* The stored form has digits of half a limb. */
#define DIGIT_BITS 32
#define MAX_DIGITS 160

static uint64_t sign_of(const uint64_t *limbs, int count)
{
    return count > 0 && (int64_t)limbs[count - 1] < 0 ? UINT64_MAX : 0;
}

void big_cover(BigNumber *number, int low, int high)
{
    const int had = number->limbs.count;
    const uint64_t sign = sign_of(number->limbs.items, had);
    if (had == 0)
        number->low = low;
    const int below = (int)max64(0, number->low - low);
    const int count = below + (int)max64(had, high - number->low);
    RESERVE(number->limbs, count);
    uint64_t *limbs = number->limbs.items;
    memmove(limbs + below, limbs, sizeof(uint64_t) * had);
    memset(limbs, 0, sizeof(uint64_t) * below);
    memset(limbs + below + had, (int)(sign & UINT8_MAX), sizeof(uint64_t) * (count - below - had));
    number->limbs.count = count;
    number->low -= below;
}

/* A number without its sign, and with no zero at either end. */
typedef struct Magnitude {
    const uint64_t *limbs;
    int low;
    int count;
    bool is_negative;
} Magnitude;

/* A negative number needs `room`, which can be its own limbs. */
static inline Magnitude magnitude_of(const uint64_t *limbs, int low, int count, uint64_t *room)
{
    const bool is_negative = sign_of(limbs, count) != 0;
    ASSERT(count <= MAX_LIMBS || limbs == room);
    if (is_negative) {
        bool carry = true;
        for (int i = 0; i < count; i++)
            carry = __builtin_add_overflow(~limbs[i], (uint64_t)carry, &room[i]);
        limbs = room;
    }
    while (count > 0 && limbs[count - 1] == 0)
        count--;
    for (; count > 0 && limbs[0] == 0; limbs++, low++)
        count--;
    return (Magnitude){limbs, low, count, is_negative};
}

static inline Magnitude magnitude_of_number(const BigNumber *number, uint64_t *room)
{
    return magnitude_of(number->limbs.items, number->low, number->limbs.count, room);
}

/* Half a limb converts faster than a whole one, whose top bit is no sign. */
static inline long double limb_as_real(uint64_t limb)
{
    return (long double)(int64_t)(limb >> DIGIT_BITS) * 0x1p32L +
           (long double)(int64_t)(uint32_t)limb;
}

/* Two limbs have more bits than a double needs. */
static inline Rounded round_magnitude(Magnitude number)
{
    const int top = number.count - 1;
    if (top < 0)
        return (Rounded){0, 0};
    const long double leading = limb_as_real(number.limbs[top]) +
                                (top > 0 ? limb_as_real(number.limbs[top - 1]) * 0x1p-64L : 0);
    return (Rounded){number.is_negative ? -leading : leading, number.low + top};
}

Rounded big_round(const BigNumber *number)
{
    uint64_t room[MAX_LIMBS];
    return round_magnitude(magnitude_of_number(number, room));
}

/* Adds a * factor * 2^(64 * place) to the limbs before `end`, or subtracts it. */
static inline void add_multiple(uint64_t *place, const uint64_t *end, Magnitude a, uint64_t factor,
                                bool subtracts)
{
    /* To subtract from a number is to add to its complement. */
    const uint64_t flip = subtracts ? UINT64_MAX : 0;
    TwoLimbs sum = 0;
    for (int i = 0; i < a.count; i++, place++, sum >>= LIMB_BITS) {
        sum += (TwoLimbs)a.limbs[i] * factor + (*place ^ flip);
        *place = (uint64_t)sum ^ flip;
    }
    for (; sum != 0 && place < end; place++, sum >>= LIMB_BITS) {
        sum += *place ^ flip;
        *place = (uint64_t)sum ^ flip;
    }
}

Rounded big_cross(int64_t count, const BigNumber *a, const BigNumber *b, const BigNumber *c)
{
    uint64_t rooms[3][MAX_LIMBS];
    uint64_t result[2 * MAX_LIMBS];
    const Magnitude x = magnitude_of_number(a, rooms[0]);
    const Magnitude y = magnitude_of_number(b, rooms[1]);
    const Magnitude z = b == c ? y : magnitude_of_number(c, rooms[2]);
    const bool has_product = y.count > 0 && z.count > 0;
    const int product_low = has_product ? y.low + z.low : x.low;
    const int x_low = x.count > 0 ? x.low : product_low;
    const int low = (int)min64(x_low, product_low);
    const int length =
        (int)max64(x_low + x.count + 1, product_low + (has_product ? y.count + z.count : 0)) + 1 -
        low;
    memset(result, 0, sizeof(uint64_t) * length);
    add_multiple(result + (x_low - low), result + length, x, (uint64_t)count, x.is_negative);
    for (int i = 0; i < z.count && has_product; i++)
        add_multiple(result + (product_low - low) + i, result + length, y, z.limbs[i],
                     y.is_negative == z.is_negative);
    return round_magnitude(magnitude_of(result, low, length, result));
}

static uint32_t digit_of(Magnitude number, int place)
{
    return (uint32_t)(number.limbs[place / 2] >> (place % 2 * DIGIT_BITS));
}

void big_code(Codec *codec, BigNumber *number)
{
    uint64_t room[MAX_LIMBS];
    const Magnitude had = codec->output ? magnitude_of_number(number, room) : (Magnitude){0};
    const int first = had.count > 0 && digit_of(had, 0) == 0;
    const int end = 2 * had.count - (had.count > 0 && digit_of(had, 2 * had.count - 1) == 0);
    const int count = codec_count(codec, end - first);
    if (count == 0)
        return;
    const bool is_negative = codec_flag(codec, had.is_negative);
    const int64_t low = codec_signed(codec, 2 * had.low + first);
    codec_require(low >= -MAX_DIGITS / 2 && low <= MAX_DIGITS / 2 - count);
    for (int i = 0; i < count; i++) {
        const uint32_t digit =
            (uint32_t)codec_unsigned(codec, had.limbs ? digit_of(had, first + i) : 0);
        if (!codec->output)
            big_add(number, (Term){digit, (int)(low + i) * DIGIT_BITS, is_negative}, 1);
    }
}
