/* Lets the rows of one stretch of time into a load, and learns where the next should end. */
#pragma once

#include "pg/common/host.h"

#include "common/pg_prng.h"

#define SIEVE_SAMPLES 4096

typedef struct Sieve {
    Moment from; /* the rows that start from here to there */
    Moment to;
    int64 room;
    int64 inside;
    int64 seen; /* rows from `from` on, of which `sample` is a fair one */
    pg_prng_state random;
    Moment sample[SIEVE_SAMPLES];
} Sieve;

/* For all time, and about this many rows. */
void sieve_start(Sieve *sieve, int64 room);
bool sieve_keeps(Sieve *sieve, Moment start);

/* After a pass over all rows. Those of one time are never split, whatever the room. */
static inline bool sieve_overflowed(const Sieve *sieve)
{
    return sieve->inside > sieve->room && sieve->from < sieve->to;
}

/* Prepares the next pass: for a shorter stretch if it overflowed, or else for the one after. */
void sieve_move_on(Sieve *sieve);
