/*
 * The state of live detection for one key. live_feed.h gives it rows.
 *
 * Between two feeds, all that it keeps is settled: the shapers and the flow have taken only rows
 * that no later one can precede, and the lanes hold only finished intervals. Solutions that end
 * before the detector's `next_end` are final. Every search finds the later ones again, and
 * `reported` knows which of them are in the live table. live_preview.h adds what is not settled.
 */
#pragma once

#include "core/drive/driver.h"
#include "core/flow/flow.h"
#include "core/live/key_present.h"
#include "core/live/reported_solutions.h"
#include "core/shape/reorder_buffer.h"
#include "core/shape/shape_codec.h"

/* This id marks a solution that counts, but has no row in the live table. */
#define UNLISTED_SOLUTION (INT64_MIN + 1)
/* States of earlier releases have this id for a solution that a refresh declined. */
#define DECLINED_SOLUTION INT64_MIN

typedef enum RowProblem {
    PROBLEM_LATE,
    PROBLEM_LATE_FINISH,
    PROBLEM_UNKNOWN_FINISH,
    PROBLEM_LOST_SOLUTION, /* This one comes without a row. */
} RowProblem;

typedef struct LiveOptions {
    DetectionMode mode;
    Duration lateness;
    Duration skew;  /* This can be UNBOUNDED. */
    Duration grace; /* The last few rows of a key with several streams stay unsettled this long. */
    bool skew_covers_shared; /* Without repairs, a shared row must be late for all keys or none. */
    size_t memory;
    void *context;
    int64_t (*add)(void *context, const Solution *solution); /* This returns the new id. */
    void (*update)(void *context, int64_t solution_id, const Solution *solution);
    /* `horizon` is the first time that would not have been late. */
    void (*miss)(void *context, RowProblem problem, int process, const Row *row, Moment horizon);
    IdPrinter printer;
    const FlowPlan *flow; /* This and the evaluator are NULL for a spec without values. */
    Evaluator *evaluator;
    SlotSet keyless_sources; /* The rows of these have no key, even where a formula gives one. */
    const StepClock *clock;  /* All drivers of a key share this and the present. */
    KeyPresent *present;
    PageStore pages;
    const Scalar *attributes;
    GroupHost groups;
    const bool *shuns_pages; /* Other keys begin as copies of the state at hand. */
    bool shows_only_certain;
} LiveOptions;

/* How far a key's checkpoints have come. */
typedef struct CheckpointProgress {
    Moment last_checkpoint; /* This is MOMENT_PAST before the first. */
    Moment unsaved_from;    /* This is the first start or end after it, or MOMENT_FUTURE. */
    int64_t unsaved_rows;
    Moment pruned_to;
    Moment final_before; /* Solutions that end earlier can rest on rows that the key never had. */
} CheckpointProgress;

/* A copy of all that a search changes. */
typedef struct SearchBackup {
    Lane *lanes;
    ReorderBuffer *streams;
    Moment next_end;
    bool is_finished;
} SearchBackup;

/* How far one stream's rows of a delivery have been read. */
typedef struct StreamIntake {
    Moment admits; /* Lateness is judged as before the delivery, whose rows can be in any order. */
    bool has_more;
    Moment unread_from;
    Rows finishes; /* These wait until every row with their start is in. */
} StreamIntake;

typedef struct LiveDriver {
    Producer producer;
    const Pattern *pattern;
    LiveOptions options;
    SlotSet sources; /* It takes the rows of these processes. */
    SlotSet shared;  /* These have no key, while others have one. */
    SlotSet shaped;  /* The streams of these fill a lane. The others feed the flow. */
    Flow *flow;
    Detector *detector;
    ReorderBuffer *streams;
    ReportedSolutions reported;
    Moment last_shared_use; /* In mode `each`, no shared interval that ends later has been used. */
    Moment failed_until;    /* This is the time of the last error in a formula that was listed. */
    CheckpointProgress progress;
    bool has_news;      /* The same promises would not bring this state about again. */
    Bytes settled_flow; /* This is empty unless a preview has run the flow on. */
    PageNumbers pages;  /* The flow had these when it was last kept, or saved whole. */

    /* The rest matters only during a feed. */
    RowReader *rows;
    Moment advanced;
    const Moment *floors;
    StreamIntake *intakes;
    Shaper scratch;
    bool updates_ongoing;
    bool updates_measures;
    Moment crowded_until; /* So many rows wait that the grace ends here. */
    Moment last_end;
    Moment frontiers[MAX_SLOTS]; /* The flow has had its sources' rows before these. */
    bool is_previewing;
    SearchBackup backup;
} LiveDriver;

LiveDriver *live_new(const PatternPlan *plan, const LiveOptions *options, const IdOrder *ids);
/* Readies the driver for another load of rows. A reset or a load must follow. */
void live_renew(LiveDriver *driver, const IdOrder *ids);
/* Makes the driver that of a key without a past. */
void live_reset(LiveDriver *driver);

/* Returns the end of the solutions that can still change. None can once a key has finished. */
static inline Moment live_open_from(const LiveDriver *driver)
{
    return driver->detector->is_finished ? MOMENT_FUTURE : driver->detector->next_end;
}
