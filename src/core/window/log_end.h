/* Where a key of a current log ends, and whether its solutions depend on that. */
#pragma once

#include "core/detect/detector.h"
#include "core/drive/batch_producer.h"

/* The latest start or known finish in the rows of the reader's key, or MOMENT_PAST. */
Moment last_row_time(const Pattern *pattern, RowReader *reader, SlotSet processes);
/*
 * Whether the solutions of the producer's key that end by `last_end` can differ between a log that
 * is over and one that has this end. It changes the producer's end.
 */
bool log_end_matters(const PatternPlan *plan, BatchProducer *batch, LogEnd end, Moment last_end);
