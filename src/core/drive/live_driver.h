/*
 * Live detection for one key: feeds the detector as rows arrive, and keeps what it still needs.
 *
 * Between two feeds, all that is kept is settled: the shapers have taken only rows that no later
 * one can precede, and the lanes hold only finished intervals. Solutions that end before the
 * detector's `next_end` are final. Those from there on are found again by every search, and
 * `reported` knows which of them have been reported.
 */
#pragma once

#include "core/time/time_codec.h"
#include "core/drive/reported_solutions.h"
#include "core/shape/reorder_buffer.h"

#define NO_SOLUTION_ID INT64_MIN

typedef enum Mishap {
    MISHAP_LATE,
    MISHAP_LATE_FINISH,
    MISHAP_UNKNOWN_FINISH,
    MISHAP_LOST_SOLUTION, /* has no row */
} Mishap;

typedef struct LiveOptions {
    DetectionMode mode;
    Duration lateness;
    Duration skew; /* or UNBOUNDED */
    size_t memory;
    void *context;
    /* Returns the new solution's id, or NO_SOLUTION_ID to decline it. */
    int64_t (*add)(void *context, const Solution *solution);
    void (*update)(void *context, int64_t solution_id, const Solution *solution);
    /* `horizon` is the first time that would not have been late. */
    void (*miss)(void *context, Mishap mishap, int process, const Row *row, Moment horizon);
    /* Ids that have an order function are stored as text. */
    const char *(*print_id)(void *context, int process, Id id);
    Id (*parse_id)(void *context, int process, const char *text);
} LiveOptions;

typedef struct LiveDriver {
    Producer producer;
    const Pattern *pattern;
    LiveOptions options;
    SlotSet shared; /* the processes without a key, if others have one */
    Detector *detector;
    ReorderBuffer *streams;
    ReportedSolutions reported;
    Moment last_shared_use; /* in mode `each`: the latest end of a shared interval that was used */
    Moment oldest[MAX_SLOTS]; /* by process: the earliest start that it has taken, of any key */

    /* While it is fed. */
    RowReader *rows;
    Moment advanced;
    struct Intake *intakes;
    Shaper scratch;
    bool updates_ongoing;
    Moment last_end;
} LiveDriver;

typedef struct Delivery {
    RowReader *rows;
    SlotSet processes;        /* those that have rows */
    Moment newest[MAX_SLOTS]; /* and the latest start of each */
    Moment advanced;          /* promised before these rows, or MOMENT_PAST */
    Moment advances_to;       /* promised with them */
    bool updates_ongoing;     /* reports how far ongoing ends have moved */
} Delivery;

LiveDriver *live_new(const PatternPlan *plan, const LiveOptions *options, const IdOrder *ids);
/* Makes it that of a key without a past. */
void live_reset(LiveDriver *driver);
void live_feed(LiveDriver *driver, const Delivery *delivery);
/*
 * For the state without a key, before feeding. It would keep every shared interval for keys still
 * to come. With a skew, it gives those keys a horizon instead.
 */
void live_limit_template(LiveDriver *driver);
/* After feeding: the first start that is late for none of the key's own streams. */
Moment live_horizon(const LiveDriver *driver);
/* After feeding: whether it could begin again from the shared streams alone, which keep no end
 * before `first_shared_end`. */
bool live_is_idle(const LiveDriver *driver, Moment first_shared_end);
Moment live_first_end(const LiveDriver *driver);

/* live_state.c */
void live_save(LiveDriver *driver, Bytes *bytes);
void live_load(LiveDriver *driver, const void *bytes, size_t size);
