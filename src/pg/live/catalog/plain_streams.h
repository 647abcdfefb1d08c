/*
 * A stream is plain if a writer can read it from a row without running an expression: its key,
 * stamp and value are columns, and its filter gives some columns one value each. Only a monitor
 * whose streams are all plain can sleep. It stores them in its row, as predrel._monitor.streams.
 */
#pragma once

#include "pg/live/catalog/watched.h"

#include "core/flow/value_range.h"

#define MAX_STREAM_TAGS 4

typedef struct StreamTag {
    const char *column;
    const char *value;
} StreamTag;

typedef struct PlainStream {
    int process;
    const char *stamp;
    const char *value; /* This is "" for rows that have only a time. */
    bool is_signal;
    int tag_count;
    StreamTag tags[MAX_STREAM_TAGS];
    /* The others are not stored. */
    uint64 layout; /* This is the same for streams that differ only in the values of their tags. */
    uint64 number; /* This is the same for the equal streams of all monitors of a table. */
    ValueRange keeps[2]; /* A reading in these keeps the process closed, and keeps it open. */
} PlainStream;

typedef struct PlainStreams {
    const char *key; /* This is "" for a spec without keys. */
    List *columns;   /* These are the names of all columns that the spec uses. */
    VECTOR(PlainStream) all;
} PlainStreams;

/* Describes the streams of these processes, as the spec's owner. Returns NULL unless all are plain.
 */
PlainStreams *plain_streams_find(const Binding *binding, const Watched *watched, SlotSet processes);
char *plain_streams_print(const PlainStreams *streams);
PlainStreams *plain_streams_read(Jsonb *stored);

bool can_be_plain_key(Oid type, Oid collation);
bool can_be_plain_value(Oid type);

/* A stream's number is its layout, with the value of each tag added. Dumps contain it. */
static inline uint64 stream_number_add(uint64 number, const char *bytes, size_t size)
{
    for (size_t i = 0; i <= size; i++)
        number = (number ^ (i < size ? (uint8)bytes[i] : 0)) * UINT64CONST(0x100000001b3);
    return number;
}
