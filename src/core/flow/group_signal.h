/* An aggregate over the keys of a group, as it changes through time. */
#pragma once

#include "core/flow/cell.h"
#include "core/flow/value_range.h"

#define MAX_RANGE_LEVELS 30

/* One key's value becomes another. NaN stands for NULL. */
typedef struct GroupChange {
    Tick at;
    double before;
    double after;
} GroupChange;

/* What the keys of a group have given so far, one key after another. */
typedef struct Gathering {
    VECTOR(GroupChange) changes;
    VECTOR(int) key_starts; /* Each key's changes begin at one of these places. */
    Tick known_from;        /* Some key has not said what its value was before this. */
    Tick settled;           /* No key waits for a later row to decide a value before this. */
    Tick frontier;
    Tick last;

    /* These are of the key at hand. */
    bool has_key;
    bool has_joined;
    Tick key_from;
    Tick key_settled;
    Tick key_frontier;
} Gathering;

typedef struct GroupSignal {
    TrackEntries entries;
    Tick settled; /* A monitor stores no state that rests on a later entry. */
    Tick frontier;
    Tick last;
    /* Each level has the range of every block of entries, and blocks twice as long as the last. */
    ValueRange *ranges[MAX_RANGE_LEVELS];
} GroupSignal;

#define NO_GATHERING                                                                               \
    ((Gathering){.known_from = TICK_PAST,                                                          \
                 .settled = TICK_FUTURE,                                                           \
                 .frontier = TICK_FUTURE,                                                          \
                 .last = TICK_PAST})

/* Takes what the input of a cell of FLOW_GROUP has. */
void gathering_take(Gathering *gathering, FlowCell *cell);
/* This must follow each key. */
void gathering_end_key(Gathering *gathering);
/*
 * Adds the aggregate's changes from `from` on to the signal, which has those before. It uses up the
 * gathering's changes. `cell` is one of the node, in any flow.
 */
void group_signal_extend(GroupSignal *signal, Gathering *gathering, const FlowCell *cell,
                         Tick from);
/* This must follow any change of the entries. */
void group_signal_find_ranges(GroupSignal *signal);
/* Returns the place of the first entry from this tick on. It is not before `least`. */
int group_signal_find(const GroupSignal *signal, int least, Tick at);
/* Returns a range that has the values of these entries, and perhaps of some around them. */
ValueRange group_signal_range(const GroupSignal *signal, int first, int end);
