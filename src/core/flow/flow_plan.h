/* A spec's signals, formulas and measures, as nodes that feed one another. README.md explains them.
 */
#pragma once

#include "core/flow/expression.h"

#define MAX_FLOW_NODES 1024
#define MAX_AGGREGATES 64 /* of one process */
#define MAX_PREV 1000
#define MAX_LAST_SAMPLES 1000000
#define NO_NODE (-1)

/* Each has a row in the table of cell_types.c. */
typedef enum FlowKind {
    FLOW_SIGNAL,    /* the values of a source */
    FLOW_ROWS,      /* the intervals of a source, up to `sampled` */
    FLOW_CALENDAR,  /* period() */
    FLOW_CONSTANT,  /* a value that is always in force */
    FLOW_FORMULA,   /* a signal made by a formula */
    FLOW_SPLITTER,  /* the same, but judged before its first row too */
    FLOW_PREDICATE, /* the intervals of a boolean formula, up to `min_count` */
    FLOW_STEPS,     /* the rest of a process's steps, and its measures */
    FLOW_CURVE,     /* arithmetic on values with slopes */
    FLOW_CROSSING,  /* a comparison of such values */
    FLOW_HOLD,      /* such a value, read at the sample times of the other inputs */
    FLOW_ELAPSED,
    FLOW_ATTRIBUTE, /* a value that the host gives each key */
    FLOW_GROUP,     /* an aggregate of its input over the keys of a group */
    /* The others need earlier samples of their input. */
    FLOW_LINE, /* a signal's samples joined by lines, or a counter's rises spread between them */
    FLOW_AGO,
    FLOW_PREV,
    FLOW_RATE,
    FLOW_EWMA,
    FLOW_WINDOW,  /* an aggregate over a sliding stretch of time */
    FLOW_LAST,    /* one over the last samples */
    FLOW_RUNNING, /* one since the last reset, which is its second input */
    FLOW_RISE,    /* how far a counter rose at each of its samples */
    FLOW_KIND_COUNT
} FlowKind;

typedef enum Aggregate {
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_STDDEV,
    AGGREGATE_PERCENTILE,
    AGGREGATE_SLOPE,
    /* The others go by the values in force. These four also go by the samples. */
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_TIME_OF_MIN,
    AGGREGATE_TIME_OF_MAX,
    AGGREGATE_TIME_AVG,
    AGGREGATE_INTEGRAL,
    AGGREGATE_DURATION,
    /* These include the state at the end of an interval. */
    AGGREGATE_INCREASE, /* its input has the rises */
    AGGREGATE_AT_START,
    AGGREGATE_AT_END,
    /* These give the value some time after a bound. */
    AGGREGATE_AFTER_START,
    AGGREGATE_AFTER_END,
    /* These read no track. */
    AGGREGATE_LENGTH,
    AGGREGATE_MERGED,
} Aggregate;

/* The track of a process has the number of its intervals at each time, or NULL if nothing is known.
 */
typedef enum Use {
    USE_VALUE,
    USE_TRUTH,   /* of a process */
    USE_ACTIVE,  /* of a process: 0 for NULL */
    USE_SAMPLES, /* a formula has a sample wherever this has */
    USE_CLOCK,   /* only the times of its samples count */
    USE_EXTENT,  /* no entry is read */
} Use;

typedef struct FlowInput {
    int node;
    Use use;
    /* For the steps. A stored state has one accumulator for each name of a function. */
    Aggregate aggregate;
    int function;
    double fraction; /* of a percentile */
    Duration offset; /* from the bound */
} FlowInput;

/*
 * The leaves of a formula are its inputs. Those of a measure are the interval's payload: its value,
 * and then an aggregate for each input from STEPS_AGGREGATES on.
 */
enum { STEPS_BASE, STEPS_SPLITTER, STEPS_AGGREGATES };
#define PAYLOAD_VALUE 0
#define PAYLOAD_OF_INPUT(input) ((input)-STEPS_AGGREGATES + 1)

typedef struct FlowNode {
    FlowKind kind;
    ScalarKind values;
    int process; /* -1 if it is written in place */
    bool is_keyed;
    VECTOR(FlowInput) inputs; /* earlier nodes */

    const Expression *expression; /* the formula, or keep_if */
    const Expression *releases;
    /* Where these are true of an unfinished interval, no later row can change its keep_if. */
    const Expression *surely_kept;
    const Expression *surely_dropped;
    const struct SignalType *type; /* the host's, for texts that stand for another type */
    bool is_decimal;               /* its numbers follow decimal.h */
    bool is_discrete;              /* each of its values is in force only at its own instant */
    bool maps_samples;             /* plain arithmetic on one signal */
    bool is_in_condition;          /* a clause reads its measures */
    bool has_mutable_measure;      /* a measure can change without a row, as with now() */
    bool has_slope;                /* its value moves between the entries of its track */
    bool is_spread;                /* its rises will be spread, so those of 0 count too */
    bool needs_keyed_value; /* This predicate cannot hold while all signals of its key are NULL. */
    bool is_duration;       /* its numbers are seconds, which formulas see as an interval */
    int bends;              /* its motions have at most this many */
    Aggregate aggregate;
    double fraction;  /* of a percentile */
    int64_t distance; /* a duration, or how many samples back */
    int group_place;  /* This counts the nodes of FLOW_GROUP before it. */
    double wrap;      /* of a counter; 0 if it has none */
    const void *calendar;
} FlowNode;

typedef struct FlowPlan {
    const Pattern *pattern;
    VECTOR(FlowNode) nodes;
    int steps_of[MAX_SLOTS]; /* by process; NO_NODE for a signal made by a formula */
    int state_of[MAX_SLOTS]; /* what its name stands for */
    int group_node_count;
} FlowPlan;

/* These processes, and all that they use. `plan` may be NULL. */
SlotSet flow_plan_processes(const FlowPlan *plan, SlotSet processes);
/* Adds to `is_needed`, by node, all that those in it use. */
void flow_plan_close(const FlowPlan *plan, bool *is_needed);

/* Whether one of these processes rests on an aggregate over keys. `plan` may be NULL. */
bool flow_plan_uses_groups(const FlowPlan *plan, SlotSet processes);
/* Whether a row can change what a key gives its group only from that row's own time on. */
bool flow_plan_gathers_promptly(const FlowPlan *plan);

/* How long before its rows an interval can start at most. `plan` may be NULL, here and below. */
Duration flow_plan_lead(const FlowPlan *plan);
/* How long after its rows its shifts can move a bound at most. */
Duration flow_plan_delay(const FlowPlan *plan);
/* Whether every round takes the host's help: for a calendar, a type, or a formula without a
 * program. */
bool flow_plan_needs_host(const FlowPlan *plan);

static inline int flow_node_payload_width(const FlowNode *steps)
{
    return PAYLOAD_OF_INPUT(steps->inputs.count);
}

static inline bool aggregate_has_only_samples(Aggregate aggregate)
{
    return aggregate < AGGREGATE_MIN;
}

static inline bool aggregate_is_extreme(Aggregate aggregate)
{
    return aggregate >= AGGREGATE_MIN && aggregate <= AGGREGATE_TIME_OF_MAX;
}

static inline bool aggregate_is_minimum(Aggregate aggregate)
{
    return aggregate == AGGREGATE_MIN || aggregate == AGGREGATE_TIME_OF_MIN;
}

static inline bool aggregate_is_over_time(Aggregate aggregate)
{
    return aggregate >= AGGREGATE_TIME_AVG && aggregate <= AGGREGATE_INCREASE;
}

/* An aggregate that later rows can only raise, or only lower. Any other gives 0. */
static inline int aggregate_direction(Aggregate aggregate)
{
    if (aggregate == AGGREGATE_MIN)
        return -1;
    return aggregate == AGGREGATE_MAX || aggregate == AGGREGATE_COUNT ||
           aggregate == AGGREGATE_DURATION || aggregate == AGGREGATE_LENGTH ||
           aggregate == AGGREGATE_MERGED;
}
