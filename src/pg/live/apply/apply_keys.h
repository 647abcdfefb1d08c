/* Runs the driver for one key after another, on one load of rows, and stores their states. */
#pragma once

#include "pg/live/repair/applier.h"

typedef struct Retirement {
    const char *identity;
    bool was_known; /* The step sets this if the monitor has that key. */
} Retirement;

/*
 * Feeds the rows to their keys. With all locked, the others get shared rows and the advance. Then
 * it brings up to `*due_keys` keys that are due up to their presents, and counts them there. Last,
 * it clears the open episodes of a key that is retired. Both of those may be NULL.
 */
void applier_visit_keys(Applier *applier, int64 *due_keys, Retirement *retirement);
