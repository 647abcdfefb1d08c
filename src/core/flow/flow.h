/* Runs the nodes of a flow plan on the rows of one key, a few rows at a time. */
#pragma once

#include "core/flow/cell.h"

/* Few enough for their entries to stay in the processor's cache. */
#define ROWS_AT_ONCE 256

/* The unread rows of one process. */
typedef struct Inlet {
    RowBlock block;
    VECTOR(FlowCell *) cells;
} Inlet;

/* What decides which cells run. */
typedef struct CellChoice {
    SlotSet processes;
    SlotSet watched;
    bool has_cut;
} CellChoice;

typedef struct Flow {
    FlowScope scope;
    RowReader *reader;
    Lane *lanes;
    FlowCell *cells;           /* by node */
    VECTOR(FlowCell *) active; /* in order */
    Inlet *inlets;             /* by process */
    Tick earliest;             /* that any cell can have a use for */
    Duration lead;             /* all negative shifts and calls of ago, together */
    Duration delay;            /* all positive shifts */
    int rows_at_once;
    int64_t calendar_rounds; /* the times that flow_run had to go on for a calendar */
    int64_t max_periods;     /* A calendar that goes through more for one key is an error. */
    SlotSet sources;         /* the processes whose rows it takes */
    CellChoice choice;       /* of the active cells; it seldom changes from key to key */
} Flow;

Flow *flow_new(const FlowPlan *plan, Evaluator *evaluator, RowReader *reader, Lane *lanes);
/* For the keys that are started from now on. `as_of` is MOMENT_FUTURE if the log is over. */
void flow_set_end(Flow *flow, Moment as_of, bool is_current);
/*
 * Begins the reader's current key, for the lanes of `processes` and the states of `watched`.
 * Returns those whose lanes it will fill. The others need only a shaper, and it leaves their rows
 * alone. With neither set, it runs only what the key gives its group.
 */
SlotSet flow_start(Flow *flow, SlotSet processes, SlotSet watched);
/* Takes a few rows of the source that lags most through all cells. */
void flow_step(Flow *flow);
/* For a monitor, whose flow has no reader. An ongoing row lasts at least until the given time. */
void flow_push(Flow *flow, int process, const Row *row, Moment lasts_until);
/*
 * Then runs all cells. By process, the rows before `frontiers` have been pushed. Calendars can stop
 * at `pace`. With `finishes`, it ends there as a run with as_of does, and must be started again.
 */
void flow_run(Flow *flow, const Moment *frontiers, Moment pace, bool finishes);
/* Of a watched process. Its reader must keep its place before each step. */
Track *flow_track(const Flow *flow, int process);
/* After a run: whether each formula has no rows, or one so late that the end of the log can't
 * matter by then. */
bool flow_has_rows_after(const Flow *flow, Moment time);
/* After a run with a cut: whether no row before that can be the last one of a formula or a measure.
 */
bool flow_knows_its_last_rows(const Flow *flow);
/* Whether readings of the process disagreed at one time. */
bool flow_saw_conflict(const Flow *flow, int process);
/* Returns how many entries its windows have, also in pages. */
int64_t flow_queued_entries(const Flow *flow);
