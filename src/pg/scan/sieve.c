#include "pg/scan/sieve.h"

void sieve_start(Sieve *sieve, int64 room)
{
    *sieve = (Sieve){MOMENT_PAST, MOMENT_FUTURE, room};
    /* The same rows give the same stretches. */
    pg_prng_seed(&sieve->random, 1);
}

bool sieve_keeps(Sieve *sieve, Moment start)
{
    if (start < sieve->from)
        return false;
    uint64 place = sieve->seen < SIEVE_SAMPLES
                       ? (uint64)sieve->seen
                       : pg_prng_uint64_range(&sieve->random, 0, sieve->seen);
    if (place < SIEVE_SAMPLES)
        sieve->sample[place] = start;
    sieve->seen++;
    sieve->inside += start <= sieve->to;
    return start <= sieve->to && !sieve_overflowed(sieve);
}

static int compare_moments(const void *a, const void *b, void *unused)
{
    return compare64(*(const Moment *)a, *(const Moment *)b);
}

void sieve_move_on(Sieve *sieve)
{
    int64 count = Min(sieve->seen, SIEVE_SAMPLES);
    int64 first = 0;
    bool overflowed = sieve_overflowed(sieve);
    host_sort(sieve->sample, count, sizeof(Moment), compare_moments, NULL);
    if (!overflowed)
        sieve->from = sieve->to + 1;
    while (first < count && sieve->sample[first] < sieve->from)
        first++;

    /* Aiming at half the room allows for the error of the sample. */
    int64 last = first + (int64)((double)sieve->room / 2 / (double)sieve->seen * (double)count);
    Moment to = last < count ? sieve->sample[last] : MOMENT_FUTURE;
    sieve->to = overflowed && to >= sieve->to
                    ? (Moment)(sieve->from + ((Wide)sieve->to - sieve->from) / 2)
                    : to;
    sieve->inside = sieve->seen = 0;
}
