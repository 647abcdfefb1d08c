/* An applier feeds one load of rows to the drivers of its keys, and takes what they report. */
#pragma once

#include "core/live/live_shared.h"
#include "core/live/live_sleep.h"
#include "core/live/live_state.h"
#include "core/live/live_streams.h"
#include "core/live/stretch.h"
#include "pg/live/output/solution_sink.h"
#include "pg/live/store/checkpoints.h"
#include "pg/live/store/group_values.h"
#include "pg/live/store/held_records.h"
#include "pg/live/store/history.h"
#include "pg/live/store/state.h"
#include "pg/rows/evaluator.h"
#include "pg/rows/key_identity.h"
#include "pg/scan/pieces.h"

/*
 * Where a key has several streams, their rows seldom come in order. So the last few stay unsettled,
 * and one that comes between them needs no repair. The preview shows them at once all the same.
 */
#define GRACE USECS_PER_MINUTE

/* What a rebuild is to recompute, and what it knows of the monitor as that was. */
typedef struct Rebuild {
    bool has_since; /* Then the sources are the whole truth about the episodes from `since` on. */
    Moment since;
    const Keys *keys;    /* This is NULL for all. */
    Moment history_from; /* The checkpoints follow a history that began here. */
    bool is_refresh;     /* The misses have been cleared, so those that remain are listed again. */
    bool is_first;       /* Only the episodes that are still open count as changes. */
    bool trusts_states;  /* The stored states and checkpoints are those of this spec. */
    bool lacks_rows;     /* They may lack rows that no miss names. */
    bool is_edit;
    List *groups; /* With keys, a spec with OVER names their groups here. A name can be NULL. */
    bool precedes_queue; /* The rows that it reads beyond the states have only just come. */
    bool has_stopped_writers;
    const Monitor *unedited; /* This is NULL unless the spec as it was still compiles. */
    Jsonb *first_misses; /* This has each key's earliest missed row of the history, or is NULL. */
    Snapshot snapshot;   /* The queue was drained under this, unless it is NULL. */

    /* The rebuild itself sets these. */
    Pieces pieces;
    Moment advanced;
    bool has_live_rows;
    bool finds_recent_log;
    int64 sleepy_keys;
    struct Applier *unedited_applier;
    List *visited_groups;
} Rebuild;

/* A step is one commit, advance or rebuild of a monitor. It can need several loads of rows. */
typedef struct MonitorStep {
    const Monitor *monitor;
    MemoryContext memory;
    SolutionSink sink;
    History history;
    Rebuild *rebuild; /* This is NULL unless the step is one. */
    bool is_commit;   /* Then its work is limited, since statement_timeout no longer applies. */
    bool is_owner;    /* A commit puts off becoming the owner of an impersonal monitor. */
    Caller caller;
    int32 wakings;
    bool wakes_all_keys;
    bool has_woken_unseen; /* It has woken a key whose sleep record does not say so. */
    bool leaves_key_awake;
    bool has_forgotten_keys;

    /* The rest is for repairs. */
    const Binding *binding;
    Snapshot snapshot; /* If this is set, the sources must be read as the queue was. */
    CommandId command; /* Otherwise they are read anew, as this command saw them. */
    Moment began;
    int64 repaired_keys;
    bool distrusts_rows; /* A repair may have read the waiting rows already. */
    bool has_advised_to_retire;
} MonitorStep;

/* The keys whose values an aggregate with OVER takes together. apply/fleet_step.h explains it. */
typedef struct LiveGroup {
    const char *name;     /* This can be NULL. */
    const char *identity; /* The group has a state of its own, which is its keys' template. */
    GroupValues *values;  /* These and the gatherings go by node. */
    Gathering *gatherings;
    GroupSignal blank; /* This has no entries, and serves the keys that only give values. */
    Moment present;
    Moment promised;     /* Its keys are advanced to here. */
    Moment newest_taken; /* This was its newest row before the step. */
    Moment damaged_from; /* Each of its keys is repaired from here on, or this is MOMENT_FUTURE. */
    bool has_rows;
    bool has_settled_more;
    bool moves; /* Its present moves with the clock. */
} LiveGroup;

typedef enum Destination { TO_LIVE_TABLE, TO_COMPARISON, TO_NOWHERE } Destination;

/* What an applier knows of the key at hand. It begins anew with each key. */
typedef struct KeyVisit {
    KeyState *state;
    Datum label; /* This is a text, or 0 for the state without a key. */
    bool is_template;
    bool is_mute; /* The live table has no rows of it, or this visit must leave them alone. */
    Moment damaged_from; /* This is the first time that its own rows have damaged. */
    bool was_purged;
    KeyPresent present;
    Moment due;   /* The key must be visited again by then. */
    bool is_idle; /* The key could begin anew, so its state is deleted. */
    Destination destination;
    Moment earliest_new_end; /* A solution that ends earlier is not added. */
    Moment replays_after;    /* The driver has had the rows up to here, but for those that go on. */
    Moment unfinished_from;  /* This is the first start of those rows that is being read. */
    Moment floors[MAX_SLOTS]; /* A replay ends with these. See live_find_floors. */
    Moment newest_before;     /* This was the time of its newest row before the visit. */
    bool was_asleep;
    SleepRecord *sleep_record; /* This and the readings are NULL unless the key has been woken. */
    SkippedReadings *skipped;  /* These go by the monitor's plain streams. */
    bool has_locked_record;
    SleepChange sleep_change;
} KeyVisit;

typedef struct Applier {
    const Monitor *monitor;
    MonitorStep *step;
    StateTable *table;
    Load *load;
    RunReader *reader;
    Delivery delivery;
    Moment advanced; /* This is the monitor's last advance. The delivery has that of the key. */
    StepClock clock;
    bool retires; /* The keys that it visits are retired. */
    KeyVisit key;

    Scalar attributes[MAX_SLOTS];
    const char **shared_texts; /* This and the table are NULL without attributes. */
    OwnTable *assets;
    LiveGroup *group;  /* This is the key's, or NULL for a spec without OVER. */
    bool is_gathering; /* The visits only take the keys' values for their groups, and write nothing.
                        */

    /* The template is the state without a key, as it was stored. A new key begins as its copy. */
    const bytea *template;
    const bytea
        *root_template; /* With OVER, a group's state is its keys' template, and begins as this. */
    LiveDriver *loaded_template;
    KeyPresent shared_present;
    bool has_shared_turns;
    Moment first_shared_end;

    /* These tools serve one key after another. */
    MemoryContext context;
    MemoryContext key_memory; /* This is reset after each key. */
    HostEvaluator *evaluator;
    LiveDriver *driver;
    LiveDriver *spares[2];
    Stretch *stretch;
    Bytes bytes;
    Checkpoints checkpoints;
    SolutionBuffer found; /* These solutions wait for a comparison, and are numbered from 1. */
    int64 found_count;
    VECTOR(Moment) unfinished; /* A checkpoint has the rows with these starts as ongoing. */
} Applier;

/* It takes the tools that an earlier commit has left, if the step is not yet the owner's. */
Applier *applier_new(const Monitor *monitor, MonitorStep *step, Load *load, StateTable *table);
/* Leaves the tools to a later commit, unless they have grown. */
void applier_suspend(Applier *applier);
/* This must follow applier_new. It also sets the clock. */
void applier_set_advance(Applier *applier, Moment advanced, Moment advances_to);
LiveDriver *applier_new_driver(Applier *applier);
/* Returns a driver for the work of a moment. `which` is 0 or 1. */
LiveDriver *applier_spare(Applier *applier, int which);

/* Loads a stored state, or begins a key without a past. */
void applier_load(LiveDriver *driver, const bytea *past);
/* The same for the key at hand, whose shared readings can be behind the template's. */
void applier_load_key(Applier *applier, LiveDriver *driver, const bytea *past);
void applier_feed(Applier *applier, LiveDriver *driver, const Delivery *delivery);
/* Whether the row starts too far ahead of the clock. If so, the key notes that it waits. */
bool applier_holds_back(Applier *applier, int process, const Row *row);
/* Lists the miss, unless it is a shared row's and this is not the template. `row` may be NULL. */
void applier_miss(Applier *applier, int process, const Row *row, Miss miss);
/* Whatever a role or a setting can affect must call this first. */
void step_become_owner(MonitorStep *step);

/* Whether the step's rows were there before, and so say nothing of how far their sensors lag. */
static inline bool step_finds_old_rows(const MonitorStep *step)
{
    return step->rebuild && !step->rebuild->precedes_queue;
}

/* Whether another state stands for the shared rows, and lists what is to be said of them. */
static inline bool applier_borrows_shared_rows(const Applier *applier)
{
    return applier->key.state->label || applier->group;
}

static inline const char *applier_template_identity(const Applier *applier)
{
    return applier->group ? applier->group->identity : NO_KEY_IDENTITY;
}

/* Whether the key at hand reads the aggregates over its group. */
static inline bool applier_reads_group(const Applier *applier)
{
    return applier->group && !applier->is_gathering &&
           (applier->key.is_template || !applier->monitor->has_group_episodes);
}

static inline bool applier_is_at_template(const Applier *applier)
{
    return applier->key.is_template;
}

/* Returns where the history of the key at hand begins. */
static inline Moment applier_history_from(const Applier *applier)
{
    return max64(applier->step->history.from, applier->key.present.history_from);
}

/* A solution that ends before the result was decided by `time`, so it cannot be new afterwards. */
static inline Moment decided_by(const Monitor *monitor, Moment time)
{
    return moment_add(time, -plan_longest_lookahead(monitor->plan));
}

/* The spec as it was before the key's last edit has decided the solutions that end earlier. */
static inline Moment first_end_after_edit(const Applier *applier)
{
    return decided_by(applier->monitor, moment_add(applier->key.present.edit_saw, RECORD_MARGIN));
}
