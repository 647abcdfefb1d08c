/*
 * Reads the rows that a request needs, and goes through them key by key. Keys whose rows were cut
 * too short are read again in the next round, with more slack.
 */
#pragma once

#include "pg/exec/request.h"
#include "pg/exec/fleet.h"
#include "pg/rows/evaluator.h"
#include "pg/scan/load_parts.h"

#include "core/drive/batch_producer.h"

/* Rows that are read already, and whose keys several processes divide among themselves. */
typedef struct SharedKeys {
    SharedFileSet *files;
    const LoadPart *parts;
    int part_count;
    int own_part;                /* for the texts that its formulas make */
    pg_atomic_uint64 *unclaimed; /* the place of the first key that nobody has taken */
    bool has_future;             /* some row lies ahead of the clock */
    uint64 place;                /* of the next key in the rows */
} SharedKeys;

typedef struct KeyCursor {
    const Request *request;
    const PatternPlan *plan;
    const Binding *binding;
    bool uses_groups;
    bool goes_by_groups; /* What is asked for belongs to the groups, which take the keys' place. */
    SharedKeys *shared;  /* NULL unless it takes only some of the keys */
    List *sources;       /* open, so that none is altered between two fetches */
    Tally tally;
    Figures figures;
    const char *near_names[MAX_SLOTS];

    /* Of the current round. */
    int round_number;
    MemoryContext memory;
    Load *load;
    RunReader *reader;
    BatchProducer *intervals;
    HostEvaluator *evaluator; /* NULL without a flow */
    Fleet *fleet;             /* This is NULL without attributes and OVER. */
    bool is_cut_short;        /* what is undecided lies after the window */
    struct Round *round;
} KeyCursor;

/* Under the spec's settings, as are the other calls but the last. */
void key_cursor_open(KeyCursor *cursor);
/* Before the first key: reads the rows. True if they have keys, and all that those need. */
bool key_cursor_read_whole(KeyCursor *cursor);
/* Whether the log is current or over. If nothing has shown that yet, it asks the sources. */
LogAge key_cursor_age(KeyCursor *cursor);
/* Without keys, there is one. */
bool key_cursor_next(KeyCursor *cursor);
/* NULL without keys. */
char *key_cursor_label(const KeyCursor *cursor);
void key_cursor_close(KeyCursor *cursor);

/* A round names fewer keys than this. */
#define MAX_DEFERRED_KEYS 10000
