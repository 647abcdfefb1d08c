/*
 * A run is a stretch of a spool that holds rows sorted by key, process and start. For each key it
 * has a KeyRecord, the key's bytes, a SegmentRecord for each process with rows, and then the rows.
 * The rows of shared processes come first, under no key.
 */
#pragma once

#include "pg/rows/spool.h"
#include "pg/rows/value_type.h"

#include "core/shape/packed_row.h"

typedef struct Run {
    Spool *spool;
    int64 start;
    int64 end;
    int level; /* how often its rows have been merged */
} Run;

typedef struct KeyRecord {
    Datum key; /* if it is passed by value */
    SlotSet processes;
    uint32 key_size; /* padded */
    bool is_shared;
} KeyRecord;

typedef struct SegmentRecord {
    int64 count;
    Moment first;
    Moment last;
} SegmentRecord;

/* Uncertain rows that start together are ordered too, since their order can affect merging. */
static inline int row_compare(const int64 *a, const int64 *b, bool is_wide)
{
    int word = 0;
    while (is_wide && word < 3 && a[word] == b[word])
        word++;
    return compare64(a[word], b[word]);
}

static inline size_t key_record_size(const KeyRecord *record)
{
    return sizeof(KeyRecord) + record->key_size +
           sizeof(SegmentRecord) * slot_set_size(record->processes);
}

/* `type` is NULL for the shared record. */
static inline KeyRecord key_record(const ValueType *type, Datum key, SlotSet processes)
{
    return (KeyRecord){key, processes, type ? MAXALIGN(value_size(type, key)) : 0, type == NULL};
}

/* Returns where the segment records go. */
static inline SegmentRecord *key_record_write(char *place, const KeyRecord *record,
                                              const ValueType *type)
{
    memset(place, 0, sizeof(KeyRecord) + record->key_size);
    KeyRecord *copy = (KeyRecord *)place;
    copy->key = record->key;
    copy->processes = record->processes;
    copy->key_size = record->key_size;
    copy->is_shared = record->is_shared;
    if (record->key_size > 0)
        memcpy(copy + 1, DatumGetPointer(record->key), value_size(type, record->key));
    return (SegmentRecord *)(place + sizeof(KeyRecord) + record->key_size);
}

/* row_sort.c: leaves rows that are in order as they are. */
void rows_sort(int64 *words, int64 count, const RowFormat *format);
