/* Reads one stream from its sorted segments, one in each of several runs. */
#pragma once

#include "pg/rows/run.h"

typedef struct Segment {
    SegmentRecord record;
    Spool *spool;
    int64 offset;
    const int64 *rows; /* if they are all at hand in memory */

    int64 loaded; /* rows so far */
    const int64 *next;
    const int64 *end;
    int64 *buffer;
} Segment;

/* The next row of a segment that is being merged. */
typedef struct Head {
    Moment start;
    Segment *segment;
} Head;

typedef struct StreamReader {
    VECTOR(Segment) segments;
    size_t budget; /* for buffers */
    int current;   /* while segments follow one another */
    bool is_merging;
    int buffer_rows;
    VECTOR(Head) heap;
    VECTOR(int64) buffers;
} StreamReader;

void stream_reader_rewind(StreamReader *reader, const RowFormat *format);
RowBlock stream_reader_read(StreamReader *reader, const RowFormat *format);
