/* A spec's signals, formulas and measures, as nodes that feed one another. README.md explains them.
 */
#pragma once

#include "core/flow/expression.h"

#define MAX_FLOW_NODES 1024
#define MAX_AGGREGATES 64 /* of one process */
#define MAX_PREV 1000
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
    /* The others are functions of the past of their input. */
    FLOW_AGO,
    FLOW_PREV,
    FLOW_RATE,
    FLOW_WINDOW,
    FLOW_RISE, /* how far a counter rose at each of its samples */
    FLOW_KIND_COUNT
} FlowKind;

typedef enum Aggregate {
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_AVG,
    AGGREGATE_STDDEV,
    /* The others go by the values in force. These two also go by the samples. */
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    /* The others are only for measures. */
    AGGREGATE_TIME_AVG,
    AGGREGATE_INTEGRAL,
    AGGREGATE_DURATION,
    /* These include the state at the end. */
    AGGREGATE_AT_START,
    AGGREGATE_AT_END,
    AGGREGATE_INCREASE, /* its input is a FLOW_RISE */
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
    USE_EXTENT,  /* no entry is read */
} Use;

typedef struct FlowInput {
    int node;
    Use use;
    /* For the steps. A stored state has one accumulator for each name of a function. */
    Aggregate aggregate;
    int function;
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
    Aggregate aggregate;
    int64_t distance; /* a duration, or how many samples back */
    double wrap;      /* of a counter; 0 if it has none */
    const void *calendar;
} FlowNode;

typedef struct FlowPlan {
    const Pattern *pattern;
    VECTOR(FlowNode) nodes;
    int steps_of[MAX_SLOTS]; /* by process; NO_NODE for a signal made by a formula */
    int state_of[MAX_SLOTS]; /* what its name stands for */
} FlowPlan;

/* These processes, and all that they use. `plan` may be NULL. */
SlotSet flow_plan_processes(const FlowPlan *plan, SlotSet processes);
/* Adds to `is_needed`, by node, all that those in it use. */
void flow_plan_close(const FlowPlan *plan, bool *is_needed);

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

/* An aggregate that later rows can only raise, or only lower. Any other gives 0. */
static inline int aggregate_direction(Aggregate aggregate)
{
    if (aggregate == AGGREGATE_MIN)
        return -1;
    return aggregate == AGGREGATE_MAX || aggregate == AGGREGATE_COUNT ||
           aggregate == AGGREGATE_DURATION || aggregate == AGGREGATE_LENGTH ||
           aggregate == AGGREGATE_MERGED;
}
