/*
 * Gives each key of a query its attributes, and the aggregates over its group. For those, it first
 * goes through all keys once.
 */
#pragma once

#include "core/drive/batch_producer.h"
#include "core/flow/group_signal.h"
#include "pg/scan/attributes.h"
#include "pg/scan/load.h"

typedef struct QueryGroup {
    const char *name; /* This is NULL for the keys that have no other group. */
    Moment last_row;
    bool has_rows;
    Gathering *gatherings; /* These and the signals go by node. */
    GroupSignal *signals;
} QueryGroup;

typedef struct Fleet {
    const Attributes *attributes;
    Load *load;
    BatchProducer *intervals;
    Scalar values[MAX_SLOTS];
    VECTOR(QueryGroup) groups; /* These are in the order of their names. */
    QueryGroup *group;         /* This is that of the key at hand. */
    bool is_gathering;
} Fleet;

/* It reads the attributes, and connects the producer's flow to them. */
Fleet *fleet_new(Load *load, BatchProducer *intervals);
/*
 * Works out the aggregates of all groups, with a reader that it uses up. In a current log, `end` is
 * the clock, and each group runs on to its last row if that is later.
 */
void fleet_gather(Fleet *fleet, RunReader *reader, SlotSet processes, LogEnd end);
/* `key` is NULL for a spec without keys, and for the episodes of a group. */
void fleet_choose(Fleet *fleet, const Datum *key);
/* Returns how far the log of the group at hand is known. */
LogEnd fleet_end(const Fleet *fleet, LogEnd end);
