/* Writes to the journal, and takes from it. sql/install/23_on_call.sql does the work. */
#pragma once

#include "pg/live/store/xact_buffer.h"

#include "utils/array.h"

/* These are the kind, the solution's id, and its key, start, finish and slots. */
#define JOURNAL_COLUMNS 6

/* The changes that wait to be written together. It begins with only its memory set. */
typedef struct JournalBatch {
    ArrayBuildState *columns[JOURNAL_COLUMNS];
    MemoryContext memory;
} JournalBatch;

void journal_add(JournalBatch *batch, XactBuffer *buffer, const NullableDatum *columns);
/* Writes what the batch has, and leaves the notifications in the buffer. */
void journal_flush(JournalBatch *batch, XactBuffer *buffer);
/*
 * Puts out the oldest changes of one monitor, or with NULL, of all that the current role may take
 * from. It waits for other takers until their transactions end.
 */
void journal_take(const MonitorRow *monitor, NullableDatum most, FunctionCallInfo fcinfo);
