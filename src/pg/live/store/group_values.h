/*
 * The settled past of one aggregate over a group, from which any key can be repaired by itself. It
 * is stored in stretches, as rows of predrel._checkpoint under an identity of its own.
 */
#pragma once

#include "core/flow/group_signal.h"
#include "pg/live/store/checkpoints.h"

typedef struct GroupValues {
    Checkpoints stretches;
    MemoryContext memory;
    GroupSignal
        *signal;      /* An earlier one stays in memory, since tracks may have borrowed from it. */
    Tick loaded_from; /* The signal has all entries from here on. */
    Tick stored_until;
} GroupValues;

GroupValues group_values_open(int32 monitor, const char *identity);
/* Returns the signal, once it has its entries from that tick on. */
const GroupSignal *group_values_from(GroupValues *values, Tick from);
/*
 * Replaces the entries from `from` on by what was gathered, and stores those before `settled`.
 * Returns the first tick at which the stored ones no longer hold, or TICK_FUTURE.
 */
Tick group_values_replace(GroupValues *values, Gathering *gathering, const FlowCell *cell,
                          Tick from, Tick settled);
/* Deletes the stretches that no entry from this time on needs. */
void group_values_prune(GroupValues *values, Moment before);
