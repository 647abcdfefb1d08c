/* The intervals of a key whose rows are all at hand. */
#pragma once

#include "core/shape/producer.h"
#include "core/shape/shaper.h"

typedef struct BatchProducer {
    Producer producer;
    const Pattern *pattern;
    RowReader *reader;
    Moment as_of; /* the rows stop here, but the log goes on; or MOMENT_FUTURE */
    Shaper *shapers;
} BatchProducer;

BatchProducer *batch_producer_new(const Pattern *pattern, RowReader *reader, const IdOrder *ids,
                                  Moment as_of);
/* Begins the reader's current key, from its first rows, for the lanes of these processes. */
Producer *batch_producer_start(BatchProducer *batch, SlotSet processes);
