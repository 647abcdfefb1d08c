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
    int capacity;
    int64 *next_words;
    uint32 *next_stream;
    uint32 *limit; /* of `streams`; it comes early if the keys fill the budget */
    VECTOR(uint32) stream_sizes;
    size_t budget;
} RowStore;

/* `key_type` is NULL without keys, and `file` unless the runs must go there. */
RowStore *row_store_new(RowFormat format, int process_count, ValueType *key_type, TempFile *file);
/* Makes a run of the rows added since the last one. */
void row_store_flush(RowStore *store);
/* Flushes, and frees what only adding needs. */
void row_store_finish(RowStore *store);
void row_store_close(RowStore *store);

void row_store_make_room(RowStore *store);
uint32 row_store_number_key(RowStore *store, Datum key);

/* Returns the words to fill. `key` is NULL for a shared process. */
static pg_attribute_always_inline int64 *row_store_add(RowStore *store, int process,
                                                       const Datum *key)
{
    if (unlikely(store->next_stream == store->limit))
        row_store_make_room(store);
    uint32 stream = process;
    if (key) {
        const uint32 number = key_table_peek(&store->keys, *key);
        stream +=
            (likely(number) ? number : row_store_number_key(store, *key)) * store->process_count;
    }
    int64 *words = store->next_words;
    store->next_words = words + store->format.width;
    *store->next_stream++ = stream;
    store->stream_sizes.items[stream]++;
    return words;
}
