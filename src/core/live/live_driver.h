/*
 * Live detection for one key: feeds the detector as rows arrive, and keeps what it still needs.
 *
 * Between two feeds, all that is kept is settled: the shapers and the flow have taken only rows
 * that no later one can precede, and the lanes hold only finished intervals. Solutions that end
 * before the detector's `next_end` are final. Those from there on are found again by every search,
 * and `reported` knows which of them have been reported.
 *
 * A driver that has a flow or is maintained knows more than it has settled: a flow's open intervals
 * and provisional measures, the rows that wait, and ends that can still be corrected. It ends a
 * feed with a preview, a search on all that it knows, of which nothing is kept but `reported`. The
 * preview of a maintained driver runs on to the key's present, so passing time settles nothing.
 */
#pragma once

#include "core/flow/flow.h"
#include "core/live/key_present.h"
#include "core/live/reported_solutions.h"
#include "core/shape/reorder_buffer.h"

#define NO_SOLUTION_ID INT64_MIN
/* For a solution that counts, but has no row. */
#define UNLISTED_SOLUTION (INT64_MIN + 1)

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
    IdPrinter printer;

    const FlowPlan *flow; /* or NULL, like its evaluator */
    Evaluator *evaluator;
    SlotSet keyed_by_formulas; /* though their rows have no key */
    bool is_maintained; /* Only then are the next two set. All drivers of a key share them. */
    const StepClock *clock;
    KeyPresent *present;
} LiveOptions;

/* Where a maintained key stands with its checkpoints. */
typedef struct Milestones {
    Moment last_checkpoint; /* or MOMENT_PAST */
    Moment unsaved_from;    /* the first start or end of a row after that, or MOMENT_FUTURE */
    int64_t unsaved_rows;
    Moment pruned_to;
    Moment final_before; /* solutions that end earlier can rest on rows that it has not seen */
} Milestones;

/* All that a search changes. */
typedef struct SearchBackup {
    Lane *lanes;
    ReorderBuffer *streams;
    Moment next_end;
    bool is_finished;
} SearchBackup;

typedef struct LiveDriver {
    Producer producer;
    const Pattern *pattern;
    LiveOptions options;
    SlotSet sources; /* the processes whose rows it takes */
    SlotSet shared;  /* those without a key, if others have one */
    SlotSet shaped;  /* those whose streams fill a lane; the others feed the flow */
    Flow *flow;
    Detector *detector;
    ReorderBuffer *streams;
    ReportedSolutions reported;
    Moment last_shared_use; /* in mode `each`: the latest end of a shared interval that was used */
    Moment oldest[MAX_SLOTS]; /* by process: the earliest start that it has taken, of any key */
    Moment failed_until;      /* the time of the last error in a formula that was listed */
    Milestones milestones;
    /* Since it was loaded, something has happened that the same promises would not bring about
     * again. Otherwise it need not be stored for an advance, or for shared readings without a turn.
     */
    bool has_news;
    Bytes settled_flow; /* since a preview has finished the flow; otherwise empty */

    /* While it is fed. */
    RowReader *rows;
    Moment advanced;
    const Moment *floors;
    struct Intake *intakes;
    Shaper scratch;
    bool updates_ongoing;
    bool updates_measures;
    Moment crowded_until; /* So many rows wait that the grace ends here. */
    Moment last_end;
    Moment frontiers[MAX_SLOTS]; /* of the flow's sources */
    bool is_partial;
    bool knows_more; /* than the last search was shown */
    bool is_previewing;
    SearchBackup backup;
} LiveDriver;

typedef struct Delivery {
    RowReader *rows;
    SlotSet processes;        /* those that have rows */
    Moment newest[MAX_SLOTS]; /* and the latest start of each */
    Moment advanced;          /* promised before these rows, or MOMENT_PAST */
    Moment advances_to;       /* promised with them */
    bool updates_ongoing;     /* reports how far ongoing ends have moved */
    bool updates_measures;    /* reports provisional measures again */
    bool is_partial;          /* more follows at once, so only what is final need be reported */
    const Moment *floors;     /* by process, or NULL: a promise about the rows before these */
} Delivery;

LiveDriver *live_new(const PatternPlan *plan, const LiveOptions *options, const IdOrder *ids);
/* Readies one without a flow for another load of rows. A reset or a load must follow. */
void live_renew(LiveDriver *driver, const IdOrder *ids);
/* Makes it that of a key without a past. */
void live_reset(LiveDriver *driver);
void live_feed(LiveDriver *driver, const Delivery *delivery);
/*
 * For a plain monitor's state without a key, before feeding. It would keep every shared interval
 * for keys still to come. With a skew, it gives those keys a horizon instead.
 */
void live_limit_template(LiveDriver *driver, const Delivery *delivery);
/* After feeding: the first start that is late for none of the key's own streams. */
Moment live_horizon(const LiveDriver *driver);
/* After feeding: whether it could begin again from the shared streams alone, which keep no end
 * before `first_shared_end`. */
bool live_is_idle(const LiveDriver *driver, Moment first_shared_end);
Moment live_first_end(const LiveDriver *driver);

/* The shared readings that a key need not store. They have no turn, and it catches up on them. */
SlotSet live_skimmed(const LiveDriver *driver);
/* After loading a key, from the state without a key as it was stored. */
void live_catch_up(LiveDriver *driver, const LiveDriver *template);
/* It grows with each turn of those streams. */
int64_t live_shared_turns(const LiveDriver *driver);
/* The first start that is not late, given the last advance. */
Moment live_admits(LiveDriver *driver, int process, Moment advanced);
/* By process: where it has acted further than it would now, under an earlier lateness or skew.
 * Otherwise MOMENT_PAST. A replay that stopped short of that would take alarms back. */
void live_find_floors(LiveDriver *driver, Moment advanced, Moment *floors);
/* Whether all of its streams have acted on their rows up to this time. */
bool live_has_settled(const LiveDriver *driver, Moment time);
/* It has had no row and no promise about a later time. */
Moment live_cut(const LiveDriver *driver);

/* Takes all rows that end after `time` for ongoing. */
void live_forget_ends(LiveDriver *driver, Moment time);
/* The first end after `time` of a row that waits, or MOMENT_FUTURE. */
Moment live_first_end_after(const LiveDriver *driver, Moment time);

/* Whether it reports by previews. */
static inline bool live_is_revisable(const LiveDriver *driver)
{
    return driver->flow || driver->options.is_maintained;
}

/* live_search.c */
void live_report(LiveDriver *driver, const Solution *solution);
void live_foresee(Producer *producer);
void live_retract(Producer *producer, Moment searched_through);
/* Shows the detector all that the streams know, and begins a search. */
void live_show_streams(LiveDriver *driver);
void live_back_up_search(LiveDriver *driver);
void live_undo_search(LiveDriver *driver);
void live_end_search(LiveDriver *driver, Moment through);
/* live_driver.c: lets the streams act on all that they can. */
void live_settle(LiveDriver *driver);
/* The time for which a key's other streams may lag behind its newest row, or UNBOUNDED. */
Duration live_skew(const LiveDriver *driver);

/* live_preview.c */
void live_preview(LiveDriver *driver);
/*
 * After a preview: returns what the clock will show when the key's solutions next change without a
 * new row, or a time before that. MOMENT_FUTURE means never. It returns `known` if that is no
 * later.
 */
Moment live_next_due(LiveDriver *driver, Moment known);

/* live_state.c */
typedef enum StateForm {
    STATE_WHOLE,
    STATE_CHECKPOINT, /* without the reported solutions */
    STATE_DIGEST,     /* only for comparing: equal ones give equal solutions for the same rows */
} StateForm;

void live_save(LiveDriver *driver, StateForm form, Bytes *bytes);
void live_load(LiveDriver *driver, const void *bytes, size_t size);
/* Around a preview. */
void live_save_flow(LiveDriver *driver);
void live_restore_flow(LiveDriver *driver);
