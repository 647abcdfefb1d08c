/*
 * Reads the rows that a request needs, and goes through them key by key. Keys whose rows were cut
 * too short are read again in the next round, with more slack.
 */
#pragma once

#include "pg/exec/request.h"
#include "pg/rows/evaluator.h"
#include "pg/scan/load.h"

#include "core/drive/batch_producer.h"

typedef struct KeyCursor {
    const Request *request;
    const PatternPlan *plan;
    const Binding *binding;
    Tally tally;
    const char *near_names[MAX_SLOTS];

    /* Of the current round. */
    int round_number;
    MemoryContext memory;
    Load *load;
    RunReader *reader;
    BatchProducer *intervals;
    HostEvaluator *evaluator; /* NULL without a flow */
    bool is_cut_short;        /* what is undecided lies after the window */
    struct Round *round;
} KeyCursor;

/* Under the spec's settings, as are the other calls. */
void key_cursor_open(KeyCursor *cursor);
/* Without keys, there is one. */
bool key_cursor_next(KeyCursor *cursor);
/* NULL without keys. */
char *key_cursor_label(const KeyCursor *cursor);
void key_cursor_close(KeyCursor *cursor);
