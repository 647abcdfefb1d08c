/*
 * Where a monitor's solutions go: to the live table, to listeners, and to a caller of feed. Changes
 * wait here until the flush, so that detection itself writes nothing and can be given up cheaply.
 */
#pragma once

#include "pg/live/store/xact_buffer.h"

typedef struct SolutionSink {
    XactBuffer *buffer;
    const ReturnSetInfo *echo; /* gets the new ones too, unless it is NULL */
    SolutionBuffer additions;
    SolutionBuffer updates;
    int waiting;
    int64 added;
    Moment withdrawn_from; /* the earliest start of a withdrawn solution, or MOMENT_FUTURE */
    bool is_revising;      /* what waits comes from a repair or a refresh */
    bool is_quiet;         /* it reports no changes */
    bool is_writing;       /* still true after an error that came from the live table */
} SolutionSink;

SolutionSink sink_new(XactBuffer *buffer, const ReturnSetInfo *echo);
/* These two take the solution at hand. The first returns its id. */
int64 sink_add(SolutionSink *sink);
void sink_update(SolutionSink *sink, int64 solution_id);
void sink_withdraw(SolutionSink *sink, int64 solution_id, Moment start);
void sink_flush(SolutionSink *sink);
/* Reports each ongoing row as raised. */
void sink_report_ongoing(SolutionSink *sink);
/* After the last flush: makes stale those who read the live table and cannot follow. */
void sink_warn_readers(const SolutionSink *sink);
/* Drops what waits. */
void sink_discard(SolutionSink *sink);
/* Calls live_table_hold for writing, and counts the lock against the commit's limit. */
const char *sink_hold_live_table(SolutionSink *sink);
