/* Runs the tracker for one key after another, and writes what it finds to the live table. */
#ifndef PREDREL_FOLLOWER_H
#define PREDREL_FOLLOWER_H

#include "pg/live/live_table.h"
#include "pg/live/missed.h"
#include "pg/live/state.h"
#include "pg/source/load.h"

#include "detect/tracker.h"

typedef struct Follower {
    const Monitor *monitor;
    MemoryContext context;
    MemoryContext key_memory; /* for the caller too; it is reset after each key */
    Load *load;
    RunReader *reader;
    Tracker *tracker;
    Delivery delivery;
    const KeyState *state;
    Datum key;
    Bytes bytes;   /* the state after the rows */
    Moment oldest; /* the earliest start of all rows so far */

    /* Gives the solution in the monitor's row its id. By default it is follower_add_solution. */
    int64 (*add)(struct Follower *follower);
    void *add_context;
    SolutionBuffer new_solutions;
    SolutionBuffer *echo; /* gets them too, unless it is NULL */
    int64 added;
    MissedRows missed;
} Follower;

Follower *follower_new(const Monitor *monitor, Load *load);
/* The identity and label of the reader's key. */
KeyState follower_current_key(const Follower *follower);
/*
 * Feeds the rows of these processes to a key, whose past is in its state or else in `template`.
 * Leaves its new state in `bytes`.
 */
void follower_feed(Follower *follower, const KeyState *state, const bytea *template,
                   SlotSet processes);
int64 follower_add_solution(Follower *follower);
void follower_finish(Follower *follower);

#endif
