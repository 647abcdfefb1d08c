/*
 * A radix sort from the highest digit down. It is stable and leaves ordered buckets alone, so a log
 * in order of time needs only to be dealt out by group, which a comparison sort cannot exploit.
 */
#include "pg/join/sort_keys.h"

#include "port/pg_bitutils.h"

#define MOST_DIGIT_BITS 10
#define FEW_KEYS 24

static inline bool key_precedes(const SortKey *a, const SortKey *b)
{
    return place_precedes(a->group, a->first, b->group, b->first);
}

static void insertion_sort(SortKey *keys, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        SortKey key = keys[i];
        size_t place = i;
        for (; place > 0 && key_precedes(&key, &keys[place - 1]); place--)
            keys[place] = keys[place - 1];
        keys[place] = key;
    }
}

static bool are_sorted(const SortKey *keys, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (key_precedes(&keys[i], &keys[i - 1]))
            return false;
    return true;
}

/* The highest bits in which some keys differ. */
typedef struct Digit {
    bool of_group;
    uint64 least;
    int shift;
} Digit;

static Digit choose_digit(const SortKey *keys, size_t count, int bits)
{
    JoinExtent groups = EXTENT_NONE;
    JoinExtent times = EXTENT_NONE;
    for (const SortKey *key = keys; key < keys + count; key++) {
        groups = (JoinExtent){min64(groups.first, key->group), max64(groups.last, key->group)};
        times = (JoinExtent){min64(times.first, key->first), max64(times.last, key->first)};
    }
    bool of_group = groups.first < groups.last;
    JoinExtent values = of_group ? groups : times;
    ASSERT(values.first < values.last);
    int width = pg_leftmost_one_pos64((uint64)values.last - (uint64)values.first) + 1;
    return (Digit){of_group, (uint64)values.first, Max(0, width - bits)};
}

static inline size_t bucket_of(Digit digit, const SortKey *key)
{
    return ((digit.of_group ? key->group : (uint64)key->first) - digit.least) >> digit.shift;
}

/* Each level settles at least four of the 96 bits, which bounds the depth. */
static void radix_sort(SortKey *keys, SortKey *scratch, size_t count)
{
    if (count <= FEW_KEYS) {
        insertion_sort(keys, count);
        return;
    }
    CHECK_FOR_INTERRUPTS();
    if (are_sorted(keys, count))
        return;

    int bits = Min(MOST_DIGIT_BITS, pg_leftmost_one_pos64(count));
    size_t buckets = (size_t)1 << bits;
    Digit digit = choose_digit(keys, count, bits);
    uint32 next[(1 << MOST_DIGIT_BITS) + 1];
    memset(next, 0, (buckets + 1) * sizeof(uint32));
    for (size_t i = 0; i < count; i++)
        next[bucket_of(digit, &keys[i]) + 1]++;
    for (size_t bucket = 1; bucket < buckets; bucket++)
        next[bucket] += next[bucket - 1];
    for (size_t i = 0; i < count; i++)
        scratch[next[bucket_of(digit, &keys[i])]++] = keys[i];
    memcpy(keys, scratch, count * sizeof(SortKey));

    for (size_t bucket = 0, start = 0; bucket < buckets; start = next[bucket++])
        radix_sort(keys + start, scratch, next[bucket] - start);
}

void sort_keys(SortKey *keys, SortKey *scratch, size_t count)
{
    radix_sort(keys, scratch, count);
    ASSERT(are_sorted(keys, count));
}
