/* Goes through the keys of several runs together, and reads each key's rows. */
#pragma once

#include "pg/rows/stream_reader.h"

#include "lib/binaryheap.h"

typedef struct RunCursor RunCursor;

typedef struct RunReader {
    RowReader rows; /* of the current key, and of the shared processes */
    Datum key;      /* valid until the next key */
    SlotSet keyed;  /* the processes that have rows for it */
    SlotSet shared; /* the shared ones that have rows */

    MemoryContext context;
    ValueType *key_type;
    int64 window_budget; /* for what is read at once from each run */
    const Run *runs;
    int run_count;
    RunCursor *cursors; /* These go by run. */
    StreamReader *streams;
    binaryheap *waiting;
    VECTOR(RunCursor *) at_key;
} RunReader;

/* Begins before the first key, where only the shared processes have rows. */
RunReader *run_reader_new(const Run *runs, int count, RowFormat format, int process_count,
                          ValueType *key_type);
/* Goes back to before the first key. */
void run_reader_restart(RunReader *reader);
bool run_reader_next_key(RunReader *reader);
/* The same, for a key whose rows are not wanted. */
bool run_reader_skip_key(RunReader *reader);
SegmentRecord run_reader_extent(const RunReader *reader, int process);
/* Writes all that a new reader has as one run. */
void run_reader_copy(RunReader *reader, Spool *spool);
