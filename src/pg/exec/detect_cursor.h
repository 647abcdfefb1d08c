/* The answer to a request, pulled key by key or row by row. Every batch function reads one. */
#pragma once

#include "pg/common/guard.h"
#include "pg/exec/key_cursor.h"
#include "pg/rows/slots_json.h"
#include "pg/rows/solution_row.h"

#include "utils/tuplestore.h"

#include "core/drive/batch_producer.h"
#include "core/drive/driver.h"

typedef struct DetectCursor {
    Request request;
    KeyCursor keys;
    int64 solutions_left;
    SolutionRow *row; /* for episodes, its last column has the slots */
    const char **slot_names;

    int round_number; /* that the next two were made for */
    BatchProducer *intervals;
    Detector *detector;
    Driver driver; /* without a producer until the key's first solution is asked for */
    Datum label;   /* of the key; 0 until a row needs it */
    int unreported;

    /* With the layout by key, the shards have done it all. */
    Tuplestorestate *gathered;
    TupleTableSlot *gathered_row;
} DetectCursor;

DetectCursor *cursor_new(const Request *request);
/* Has `pull` make the calls below, under the spec's settings. The cursor ends with it. */
void cursor_run(DetectCursor *cursor, Work pull, void *context);
/* In place of that, for a caller that sees to the settings. Closing needs none. */
void cursor_open(DetectCursor *cursor);
void cursor_close(DetectCursor *cursor);
/* So far. */
Figures cursor_figures(const DetectCursor *cursor);

bool cursor_next_key(DetectCursor *cursor);
/* Begins the key's intervals anew, for producer_next. Do that before asking for its solutions. */
Producer *cursor_intervals(DetectCursor *cursor, SlotSet processes);
/* Of the current key. NULL after the last. Valid until the next call, as are the rows below. */
const Solution *cursor_next_solution(DetectCursor *cursor);
SolutionRow *cursor_next_row_of_key(DetectCursor *cursor);
/* Of any key. It takes the place of all the calls above. */
SolutionRow *cursor_next_row(DetectCursor *cursor);
