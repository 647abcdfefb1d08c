/* The intervals of a key whose rows are all at hand. */
#pragma once

#include "core/flow/flow.h"

/* How far the log of one key is known. */
typedef struct LogEnd {
    Moment as_of; /* the rows stop here, but the log goes on; or MOMENT_FUTURE if it is over */
    Moment now;   /* in a current log, new rows can come from here on; otherwise MOMENT_FUTURE */
} LogEnd;

#define LOG_IS_OVER ((LogEnd){MOMENT_FUTURE, MOMENT_FUTURE})

typedef struct BatchProducer {
    Producer producer;
    const Pattern *pattern;
    RowReader *reader;
    LogEnd end; /* the caller can change it before each start */
    Shaper *shapers;
    Flow *flow;      /* NULL if the spec has no values */
    SlotSet flowing; /* the lanes that it fills */
} BatchProducer;

BatchProducer *batch_producer_new(const Pattern *pattern, RowReader *reader, const IdOrder *ids);
/* For a spec with values. Lanes then get their measures only if those are wanted, or decide
 * something. */
void batch_producer_add_flow(BatchProducer *batch, const FlowPlan *plan, Evaluator *evaluator,
                             bool wants_measures);
/* Whether readings of the process disagreed at one time. */
bool batch_producer_saw_conflict(const BatchProducer *batch, int process);
/* Begins the reader's current key, from its first rows, for the lanes of these processes. */
Producer *batch_producer_start(BatchProducer *batch, SlotSet processes);
