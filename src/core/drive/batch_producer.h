/* The intervals of a key whose rows are all at hand. */
#pragma once

#include "core/flow/flow.h"

typedef struct BatchProducer {
    Producer producer;
    const Pattern *pattern;
    RowReader *reader;
    Moment as_of; /* the rows stop here, but the log goes on; or MOMENT_FUTURE */
    Shaper *shapers;
    Flow *flow;      /* NULL if the spec has no values */
    SlotSet flowing; /* the lanes that it fills */
} BatchProducer;

BatchProducer *batch_producer_new(const Pattern *pattern, RowReader *reader, const IdOrder *ids,
                                  Moment as_of);
/* For a spec with values. Lanes then get their measures only if those are wanted, or decide
 * something. */
void batch_producer_add_flow(BatchProducer *batch, const FlowPlan *plan, Evaluator *evaluator,
                             bool wants_measures);
/* Whether readings of the process disagreed at one time. */
bool batch_producer_saw_conflict(const BatchProducer *batch, int process);
/* Begins the reader's current key, from its first rows, for the lanes of these processes. */
Producer *batch_producer_start(BatchProducer *batch, SlotSet processes);
