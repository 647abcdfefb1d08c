/* Takes packed rows in any order, and gives them back by key, process and start, within work_mem.
 */
#pragma once

#include "pg/rows/key_table.h"
#include "pg/rows/run.h"

typedef struct RowStore {
    MemoryContext context;
    RowFormat format;
    int process_count;
    Spool *spool;
    VECTOR(Run) runs;
    VECTOR(Spool *) adopted; /* those of runs that other processes wrote */

    /* The rows of the next run, as they came. A stream is a key's number * process_count + process.
     */
    KeyTable keys;
    int64 *words;
    uint32 *streams;
    int count;
    int capacity;
    VECTOR(uint32) stream_sizes;
    size_t budget;
    bool is_full; /* of keys */
} RowStore;

/* `key_type` is NULL without keys, and `file` unless the runs must go there. */
RowStore *row_store_new(RowFormat format, int process_count, ValueType *key_type, BufFile *file);
/* Makes a run of the rows added since the last one. */
void row_store_flush(RowStore *store);
/* Flushes, and frees what only adding needs. */
void row_store_finish(RowStore *store);
void row_store_close(RowStore *store);

void row_store_make_room(RowStore *store);
void row_store_add_streams(RowStore *store);

/* Returns the words to fill. `key` is NULL for a shared process. */
static pg_attribute_always_inline int64 *row_store_add(RowStore *store, int process,
                                                       const Datum *key)
{
    if (unlikely(store->count == store->capacity || store->is_full))
        row_store_make_room(store);
    uint32 stream = (key ? key_table_find(&store->keys, *key) * store->process_count : 0) + process;
    if (unlikely(stream >= (uint32)store->stream_sizes.count))
        row_store_add_streams(store);
    store->stream_sizes.items[stream]++;
    store->streams[store->count] = stream;
    return store->words + (ptrdiff_t)store->count++ * store->format.width;
}
