/* What feeds one load of rows to the drivers of its keys, and takes what they report. */
#pragma once

#include "pg/live/output/solution_sink.h"
#include "pg/live/store/checkpoints.h"
#include "pg/live/store/history.h"
#include "pg/live/store/state.h"
#include "pg/rows/evaluator.h"
#include "pg/scan/load.h"

#include "core/live/stretch.h"

typedef struct Applier Applier;

/* What a rebuild does differently. */
typedef struct ApplyHooks {
    /* Gives the driver the key's past. False if it has none that is worth keeping. */
    bool (*begin_key)(Applier *applier, const bytea *past);
    /* Gives the solution, which is also the one at hand, its id. */
    int64 (*add)(Applier *applier, const Solution *solution);
    void (*update)(Applier *applier, int64 solution_id);
    void *context;
    bool visits_all;  /* every stored key, with or without rows */
    const Keys *keys; /* only these, unless it is NULL */
} ApplyHooks;

/* What the steps of a maintained monitor share, over all of its pieces. */
typedef struct Maintenance {
    History history;
    Snapshot snapshot;    /* for its sources, if that must be the queue's */
    CommandId command;    /* otherwise they are read anew, as this command saw them */
    Moment repairs_until; /* A commit leaves its repairs to the queue if they go on past this. */
    int64 repaired_keys;
    bool distrusts_rows; /* a repair may have read them already */
    bool has_read_sources;
    bool has_advised_to_retire;
    bool finds_recent_log; /* A rebuild has found a recent row in the sources. */
    bool lists_future; /* no trigger has listed the rows past max_future, or they were cleared */
    const Binding *binding; /* once it has */
} Maintenance;

/* A commit puts off becoming the owner of an impersonal monitor. */
typedef struct Standing {
    bool is_owner;
    Caller caller; /* once it is */
} Standing;

typedef enum Outlet { OUTLET_SINK, OUTLET_REPAIR, OUTLET_NONE } Outlet;

struct Applier {
    const Monitor *monitor;
    SolutionSink *sink;
    StateTable *table;
    const ApplyHooks *hooks;  /* without them, a key's error only makes the monitor stale */
    Maintenance *maintenance; /* NULL for a plain monitor */
    bool is_limited;          /* by what one commit may do */
    Standing *standing;       /* NULL if it is the owner from the start */
    Delivery delivery;

    MemoryContext context;
    MemoryContext key_memory; /* it is reset after each key */
    Load *load;
    RunReader *reader;
    HostEvaluator *evaluator;
    LiveDriver *driver;
    KeyState *state;
    Datum key;
    Bytes bytes; /* the key's state after its rows */
    bool is_worth_keeping;

    /* The state without a key has the shared streams, as a key that is new finds them. */
    const bytea *template;
    LiveDriver *loaded_template; /* if keys catch up on its streams */
    bool has_shared_turns;
    Moment first_shared_end;

    /* For a maintained monitor. */
    StepClock clock;
    Moment advanced;    /* This is the monitor's last advance. The delivery has that of the key. */
    KeyPresent present; /* This is that of the key at hand. */
    KeyPresent shared_present; /* This is that of the state without a key. */
    Moment due;                /* The key at hand must be visited again by then. */
    Checkpoints checkpoints;
    Stretch *stretch;
    LiveDriver *spares[2];
    Outlet outlet;
    bool retires;         /* The key at hand is to be retired. */
    SolutionBuffer found; /* by a repair, numbered from 1 */
    int64 found_count;
    Moment replays_after;     /* the driver has had the rows up to here, but for those that go on */
    Moment floors[MAX_SLOTS]; /* for the end of a replay: see live_find_floors */
    VECTOR(Moment) unfinished; /* the starts of the rows that a checkpoint has as ongoing */
    Moment unfinished_from;    /* the first of those that is being read */
};

Applier *applier_new(SolutionSink *sink, Load *load, StateTable *table, Maintenance *maintenance);
/* The same, but it takes the driver that an earlier step has left. */
Applier *applier_resume(SolutionSink *sink, Load *load, StateTable *table,
                        Maintenance *maintenance);
/* Leaves one from applier_resume to a later step, unless it has grown. */
void applier_suspend(Applier *applier);
/* Must follow applier_new or applier_resume. It also sets the clock. */
void applier_set_advance(Applier *applier, Moment advanced, Moment advances_to);
/* Whether the row starts too far ahead of the clock. If so, the key notes that it waits. */
bool applier_holds_back(Applier *applier, int process, const Row *row);
LiveDriver *applier_new_driver(Applier *applier);
/* For the work of a moment. 0 or 1. */
LiveDriver *applier_spare(Applier *applier, int which);
/* From a stored state, or as a key without a past. */
void applier_load(LiveDriver *driver, const bytea *past);
/* The same for the key at hand, whose shared readings can be behind. */
void applier_load_key(Applier *applier, LiveDriver *driver, const bytea *past);
/* As the key at hand. */
void applier_feed(Applier *applier, LiveDriver *driver, const Delivery *delivery);
/* Gives the key up, unless this is the owner. It is then fed again, as the owner. */
void applier_require_owner(const Applier *applier);
/* Lists it, if the key at hand is the one to do so. `row` may be NULL. */
void applier_miss(Applier *applier, int process, const Row *row, Miss miss);

static inline bool applier_is_owner(const Applier *applier)
{
    return !applier->standing || applier->standing->is_owner;
}

/* Returns where the history of the key at hand begins. */
static inline Moment applier_history_from(const Applier *applier)
{
    return max64(applier->maintenance->history.from, applier->present.history_from);
}

/* A solution that ends earlier was decided before the last edit, so it is not added afterwards. */
static inline Moment applier_decided_before(const Applier *applier)
{
    return moment_add(present_record_until(&applier->present),
                      -plan_longest_lookahead(applier->monitor->plan));
}
