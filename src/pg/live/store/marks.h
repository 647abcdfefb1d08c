/*
 * predrel._mark: what a polled monitor keeps of the rows that it last read, to tell what differs.
 *
 * A window has the rows that start by its end and last until its beginning. For each stream and
 * each eighth of `poll`, cut where the history can begin, one mark counts the starts and the ends
 * that lie there, and sums their hashes. A row
 * that starts before the window has a mark of its own instead of that start, so that it is read
 * again, and missed if it is gone. One more mark, of no process, holds the window, and as its
 * digest the time before which old_marks.h is to be checked next.
 */
#pragma once

#include "pg/live/catalog/monitor.h"
#include "pg/scan/load.h"

#include "utils/tuplestore.h"

typedef struct PollWindow {
    Moment from;
    Moment through;
} PollWindow;

typedef struct StoredMarks {
    bool exists;
    PollWindow window;
    Moment first_start; /* of its rows */
    Moment checked_from;
} StoredMarks;

/* Those that are computed from rows. */
typedef struct SeenMarks {
    const Monitor *monitor;
    PollWindow old_window; /* to compare with the stored ones */
    PollWindow new_window; /* to store */
    TupleDesc columns;
    Tuplestorestate *rows;
} SeenMarks;

/* The first mark of a stream that is not as it was, or that of a row which is gone. */
typedef struct Difference {
    int process;
    const char *key;
    Moment at;
    int64 row_hash; /* 0 unless a row from before the history is gone */
    Moment ends;
} Difference;

typedef void (*DifferenceUser)(void *context, const Difference *difference);

PollWindow poll_window(const Monitor *monitor, Moment advanced, Moment through);
/* Of all but its end. It is never 0. */
int64 mark_hash(const Load *load, int process, const Row *row);
uint64 mark_mix_end(uint64 hash, const Span *span);

StoredMarks marks_read(const Monitor *monitor);
SeenMarks *marks_new(const Monitor *monitor, PollWindow old_window, PollWindow new_window);
/* Under the spec's settings, like the users of differences. */
void marks_add(SeenMarks *marks, Load *load);
void marks_compare(SeenMarks *marks, Moment history_from, DifferenceUser use, void *context);
/* Replaces the stored ones, of which it touches only those that differ, and ends these. */
void marks_store(SeenMarks *marks, Moment checked_from);
