/* Tells which of the solutions that a rebuild finds are in the live table already. */
#pragma once

#include "pg/monitor/solution_sink.h"

#include "core/drive/live_driver.h"

typedef struct Pairing {
    SolutionBuffer
        found; /* with their numbers, from 1, for ids; one can come again, as it changes */
    Tuplestorestate *pairs;
    TupleTableSlot *pair; /* the next one, or empty */
} Pairing;

/*
 * Pairs what was found with the live rows, and withdraws the rows that are left over. Finished ones
 * that start before `kept_before` stay, since they can rest on source rows that are gone.
 */
void pairing_run(Pairing *pairing, SolutionSink *sink, Moment kept_before);
/* Numbers must be asked for in order. NO_SOLUTION_ID for one that is new. */
int64 pairing_find(Pairing *pairing, int64 number, bool *needs_update);
void pairing_close(Pairing *pairing);
