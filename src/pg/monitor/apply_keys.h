/* Runs the tracker for one key after another, on one load of rows, and stores their states. */
#pragma once

#include "pg/monitor/solution_sink.h"
#include "pg/monitor/state.h"
#include "pg/scan/load.h"

#include "core/drive/live_driver.h"

typedef struct Follower Follower;

/* What a rebuild does differently. */
typedef struct FollowerHooks {
    /* Gives the tracker the key's past. False if it has none, so that it need not be kept for that.
     */
    bool (*begin_key)(Follower *follower, const bytea *past);
    /* Gives the solution, which is also in the monitor's row, its id. */
    int64 (*add)(Follower *follower, const Solution *solution);
    void (*update)(Follower *follower, int64 solution_id);
    void *context;
    bool visits_all; /* every stored key, with or without rows */
} FollowerHooks;

struct Follower {
    const Monitor *monitor;
    SolutionSink *sink;
    StateTable *table;
    const FollowerHooks *hooks; /* without them, a key's error only makes the monitor stale */
    bool is_limited;            /* by what one commit may do */
    Delivery delivery;

    MemoryContext context;
    MemoryContext key_memory; /* it is reset after each key */
    Load *load;
    RunReader *reader;
    Tracker *tracker;
    const KeyState *state;
    Datum key;
    Bytes bytes; /* the key's state after its rows */
    bool is_worth_keeping;

    /* The state without a key has the shared streams, as a key that is new finds them. */
    const bytea *template;
    Moment first_shared_end;
};

Follower *follower_new(SolutionSink *sink, Load *load, StateTable *table);
Tracker *follower_new_tracker(Follower *follower);
/* From a stored state, or as a key without a past. */
void follower_load(Tracker *tracker, const bytea *past);
/* Feeds the rows to their keys. With all keys locked, the others get the shared rows and the
 * advance. */
void follower_visit_keys(Follower *follower);
