/* What an INSERT, UPDATE or DELETE of one row means to a monitor: input, a correction, or a miss.
 */
#pragma once

#include "pg/live/store/xact_buffer.h"
#include "pg/scan/row_codec.h"

typedef struct RowVersions {
    XactBuffer *buffer;
    BatchWriter batch;
    RowTally tally;
    const RawRow *raw;     /* the one at hand */
    SlotSet old_processes; /* those that took its old version */
    struct OldRow *old;
    bool follows_deletion; /* the old row was deleted, and need not be the same one */
    Moment clock;
    bool knows_history;
    Moment history_from;
    bool has_misses;
} RowVersions;

void versions_begin_row(RowVersions *versions, const RawRow *raw);
/* Returns whether it is input. */
bool versions_take(RowVersions *versions, int process, Extracted *extracted);
void versions_end_row(RowVersions *versions);
