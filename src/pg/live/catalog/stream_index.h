/* The plain streams of all monitors of a table. Equal streams are in it once. */
#pragma once

#include "pg/live/catalog/plain_streams.h"

#define NO_COLUMN (-1)

typedef VECTOR(int) ReaderNumbers;

typedef struct IndexedColumn {
    const char *name;
    Oid type;
    Oid collation;
    int16 length;
    bool by_value;
} IndexedColumn;

/* Streams with one layout read the same columns. These are places in the index, or NO_COLUMN. */
typedef struct StreamLayout {
    uint64 number;
    int key;
    int stamp;
    int value;
    int tag_count;
    int tags[MAX_STREAM_TAGS];
} StreamLayout;

typedef struct IndexedStream {
    uint64 number;
    ReaderNumbers readers;
    bool skips_null_aloud; /* A reader gives a notice for a row without a value. */
} IndexedStream;

typedef struct StreamIndex {
    Oid table;
    MemoryContext scratch;         /* This is for the reader that is being added. */
    VECTOR(IndexedColumn) columns; /* These are all that the monitors use. */
    VECTOR(StreamLayout) layouts;
    HTAB *streams;
} StreamIndex;

/* Returns false if a column is gone or has got another type, so that the reader cannot sleep. */
bool stream_index_add(StreamIndex *index, Jsonb *stored, int reader);
/* `row` has the columns of the index. Returns NULL if no monitor reads the row in this layout. */
const IndexedStream *stream_index_find(const StreamIndex *index, const StreamLayout *layout,
                                       const NullableDatum *row);
/* Returns the place of a column, or NO_COLUMN. */
int stream_index_column(const StreamIndex *index, const char *name);
/* Adds a value of a column that can be a tag or a key, as stream_number_add does. */
uint64 stream_number_add_value(uint64 number, Oid type, Datum value);
