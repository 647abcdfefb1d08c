/* Runs the driver for one key after another, on one load of rows, and stores their states. */
#pragma once

#include "pg/monitor/solution_sink.h"
#include "pg/monitor/state.h"
#include "pg/scan/load.h"

#include "core/drive/live_driver.h"

typedef struct Applier Applier;

/* What a rebuild does differently. */
typedef struct ApplyHooks {
    /* Gives the driver the key's past. False if it has none that is worth keeping. */
    bool (*begin_key)(Applier *applier, const bytea *past);
    /* Gives the solution, which is also in the monitor's row, its id. */
    int64 (*add)(Applier *applier, const Solution *solution);
    void (*update)(Applier *applier, int64 solution_id);
    void *context;
    bool visits_all; /* every stored key, with or without rows */
} ApplyHooks;

struct Applier {
    const Monitor *monitor;
    SolutionSink *sink;
    StateTable *table;
    const ApplyHooks *hooks; /* without them, a key's error only makes the monitor stale */
    bool is_limited;         /* by what one commit may do */
    Delivery delivery;

    MemoryContext context;
    MemoryContext key_memory; /* it is reset after each key */
    Load *load;
    RunReader *reader;
    LiveDriver *driver;
    const KeyState *state;
    Datum key;
    Bytes bytes; /* the key's state after its rows */
    bool is_worth_keeping;

    /* The state without a key has the shared streams, as a key that is new finds them. */
    const bytea *template;
    Moment first_shared_end;
};

Applier *applier_new(SolutionSink *sink, Load *load, StateTable *table);
LiveDriver *applier_new_driver(Applier *applier);
/* From a stored state, or as a key without a past. */
void applier_load(LiveDriver *driver, const bytea *past);
/* Feeds the rows to their keys. With all locked, the others get shared rows and the advance. */
void applier_visit_keys(Applier *applier);
