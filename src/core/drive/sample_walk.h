/* Goes through the entries of one signal of a key whose rows are all at hand. */
#pragma once

#include "core/drive/batch_producer.h"

typedef void (*EntryUser)(void *context, const TrackEntry *entry);

/* `use` may be NULL. Returns how far the signal is known. */
Extent walk_entries(BatchProducer *batch, int process, EntryUser use, void *context);
/* Runs what the key gives to the aggregates over its group, whose host must be gathering. */
void walk_gathered(BatchProducer *batch);
