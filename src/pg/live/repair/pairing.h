/* Tells which of the solutions that a rebuild finds are in the live table already. */
#pragma once

#include "pg/live/repair/reconcile.h"

#include "core/live/live_driver.h"

typedef struct Pairing {
    SolutionBuffer found; /* numbered from 1; one can come again, as it changes */
    Tuplestorestate *pairs;
    TupleTableSlot *pair; /* the next one, or empty */
} Pairing;

/*
 * Pairs what was found with the live rows, and withdraws the rows that are left over. Finished ones
 * that start before `kept_before` stay, since they can rest on source rows that are gone,
 * unless they reach past it and their key's purged intervals were put back.
 */
void pairing_run(Pairing *pairing, SolutionSink *sink, Moment kept_before, Datum recalled_keys);
/* The same by episodes, for all but the whole of a monitor that 1.0.0 could run. */
void pairing_run_by_episodes(Pairing *pairing, EpisodePairing episodes);
/* Numbers must be asked for in order. NO_SOLUTION_ID for one that is new. */
int64 pairing_find(Pairing *pairing, int64 number, bool *needs_update);
void pairing_close(Pairing *pairing);
