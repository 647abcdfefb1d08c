/*
 * Where a monitor's solutions go: to the live table, to listeners, and to a caller of feed. Changes
 * wait here until the flush, so that detection itself writes nothing and can be given up cheaply.
 */
#pragma once

#include "pg/monitor/xact_buffer.h"

typedef struct SolutionSink {
    XactBuffer *buffer;
    Tuplestorestate *echo; /* gets the new ones too, unless it is NULL */
    SolutionBuffer additions;
    SolutionBuffer updates;
    int waiting;
    int64 added;
    Moment withdrawn_from; /* the earliest start of a withdrawn solution, or MOMENT_FUTURE */
    bool is_writing;       /* still true after an error that came from the live table */
} SolutionSink;

SolutionSink sink_new(XactBuffer *buffer, Tuplestorestate *echo);
/* These two take the solution in the monitor's row. The first returns its id. */
int64 sink_add(SolutionSink *sink);
void sink_update(SolutionSink *sink, int64 solution_id);
void sink_withdraw(SolutionSink *sink, int64 solution_id, Moment start);
void sink_flush(SolutionSink *sink);
/* Drops what waits. */
void sink_discard(SolutionSink *sink);
