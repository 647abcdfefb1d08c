#include "pg/rows/row_store.h"

#include "utils/memutils.h"

#include "pg/rows/run_reader.h"

/* A larger run would no longer be sorted within the processor's cache. */
#define MAX_RUN_BYTES ((size_t)2 * 1024 * 1024)
#define INITIAL_ROWS 16
#define PREFETCH_WORDS 8

typedef struct RankedKey {
    int64 rank;
    Datum key;
    uint32 number;
    bool repeats; /* it equals the one before */
} RankedKey;

static inline int compare_keys(const RankedKey *a, const RankedKey *b, ValueType *type)
{
    return a->rank != b->rank ? compare64(a->rank, b->rank)
                              : value_compare_keys(type, a->key, b->key);
}

#define ST_SORT sort_ranked_keys
#define ST_ELEMENT_TYPE RankedKey
#define ST_COMPARE_ARG_TYPE ValueType
#define ST_COMPARE(a, b, type) compare_keys(a, b, type)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void add_streams(RowStore *store)
{
    const int needed = store->keys.keys.count * store->process_count;
    RESERVE(store->stream_sizes, needed);
    while (store->stream_sizes.count < needed)
        store->stream_sizes.items[store->stream_sizes.count++] = 0;
}

RowStore *row_store_new(RowFormat format, int process_count, ValueType *key_type, TempFile *file)
{
    RowStore *store = NEW(RowStore);
    store->context = CurrentMemoryContext;
    store->format = format;
    store->process_count = process_count;
    store->budget = Min((size_t)work_mem * 1024 / 2, MAX_RUN_BYTES);
    store->spool = spool_new((size_t)work_mem * 1024, file);
    key_table_init(&store->keys, key_type);
    add_streams(store);
    return store;
}

static bool is_full_of_keys(const RowStore *store)
{
    const size_t per_key = sizeof(Datum) + 3 * sizeof(KeyEntry) + sizeof(RankedKey) +
                           sizeof(uint32) * store->process_count;
    return per_key * store->keys.keys.count + store->keys.copied_bytes > store->budget;
}

uint32 row_store_number_key(RowStore *store, Datum key)
{
    const uint32 number = key_table_find(&store->keys, key, true);
    add_streams(store);
    if (is_full_of_keys(store))
        store->limit = store->next_stream + 1;
    return number;
}

static int count_rows(const RowStore *store)
{
    return (int)(store->next_stream - store->streams);
}

static void continue_after(RowStore *store, int count)
{
    store->next_words = store->words + (ptrdiff_t)count * store->format.width;
    store->next_stream = store->streams + count;
    store->limit = store->streams + store->capacity;
}

void row_store_make_room(RowStore *store)
{
    const size_t row_size = sizeof(int64) * store->format.width;
    const int most = (int)(store->budget / (row_size + sizeof(uint32)));
    const int count = count_rows(store);
    if (count > 0 && (is_full_of_keys(store) || store->capacity >= most)) {
        row_store_flush(store);
        return;
    }
    MemoryContext caller = MemoryContextSwitchTo(store->context);
    store->capacity = Min(most, Max(INITIAL_ROWS, 8 * store->capacity));
    store->words = host_resize(store->words, row_size * store->capacity);
    store->streams = host_resize(store->streams, sizeof(uint32) * store->capacity);
    continue_after(store, count);
    MemoryContextSwitchTo(caller);
}

/* The shared streams come first. */
static RankedKey *rank_keys(const KeyTable *table)
{
    int count = table->keys.count;
    RankedKey *ranked = NEW_ARRAY(RankedKey, count + 1);
    for (int number = 1; number < count; number++)
        ranked[number] = (RankedKey){value_rank(table->type, table->keys.items[number]),
                                     table->keys.items[number], number};
    sort_ranked_keys(ranked + 1, count - 1, table->type);
    for (int i = 2; i < count && table->type->class == VALUE_OTHER; i++)
        ranked[i].repeats = compare_keys(&ranked[i - 1], &ranked[i], table->type) == 0;
    return ranked;
}

static uint32 *stream_size(const RowStore *store, const RankedKey *key, int process)
{
    return &store->stream_sizes.items[key->number * store->process_count + process];
}

/* The record for `first` and the keys that repeat it; `end` is set to the key after them. */
static KeyRecord record_for(const RowStore *store, const RankedKey *first, const RankedKey **end)
{
    SlotSet processes = 0;
    for (*end = first; *end == first || (*end)->repeats; (*end)++)
        for (int process = 0; process < store->process_count; process++)
            processes |= *stream_size(store, *end, process) > 0 ? SLOT_BIT(process) : 0;
    return key_record(first->number ? store->keys.type : NULL, first->key, processes);
}

static size_t measure_run(const RowStore *store, const RankedKey *ranked)
{
    size_t size = sizeof(int64) * store->format.width * count_rows(store);
    for (const RankedKey *key = ranked; key < ranked + store->keys.keys.count;) {
        KeyRecord record = record_for(store, key, &key);
        size += record.processes ? key_record_size(&record) : 0;
    }
    return size;
}

/* Writes the records, and turns each stream's size into the word at which its rows go. */
static void lay_out_run(RowStore *store, const RankedKey *ranked, char *image)
{
    uint32 word = 0;
    for (const RankedKey *key = ranked, *end; key < ranked + store->keys.keys.count; key = end) {
        KeyRecord record = record_for(store, key, &end);
        if (!record.processes)
            continue;
        SegmentRecord *segment =
            key_record_write(image + sizeof(int64) * word, &record, store->keys.type);
        word += key_record_size(&record) / sizeof(int64);
        FOR_SLOTS (process, record.processes) {
            segment->count = 0;
            for (const RankedKey *same = key; same < end; same++) {
                uint32 size = *stream_size(store, same, (int)process);
                *stream_size(store, same, (int)process) = word;
                word += size * store->format.width;
                segment->count += size;
            }
            segment++;
        }
    }
}

static pg_attribute_always_inline void scatter_rows(const RowStore *store, int64 *image,
                                                    const int width)
{
    const int64 *row = store->words;
    uint32 *places = store->stream_sizes.items;
    for (const uint32 *stream = store->streams, *end = store->next_stream; stream < end;
         stream++, row += width) {
        uint32 place = places[*stream];
        places[*stream] = place + width;
        __builtin_prefetch(image + place + PREFETCH_WORDS, 1);
        memcpy(image + place, row, sizeof(int64) * width);
    }
}

static void sort_segments(const RowStore *store, char *image, size_t size)
{
    for (char *place = image; place < image + size;) {
        const KeyRecord *record = (const KeyRecord *)place;
        SegmentRecord *segment = (SegmentRecord *)(place + sizeof(KeyRecord) + record->key_size);
        int64 *rows = (int64 *)(place + key_record_size(record));
        for (int left = slot_set_size(record->processes); left > 0; left--, segment++) {
            rows_sort(rows, segment->count, &store->format);
            segment->first = rows[0];
            rows += segment->count * store->format.width;
            segment->last = rows[-store->format.width];
        }
        place = (char *)rows;
    }
}

/* Reading takes a buffer for each run in a file, so many of them are merged into one. */
static void merge_last_runs(RowStore *store)
{
    int fan_in = Min(Max(work_mem / 16, 8), 1024);
    while (store->spool->file && store->runs.count >= fan_in &&
           store->runs.items[store->runs.count - fan_in].level == LAST(store->runs).level) {
        MemoryContext context =
            AllocSetContextCreate(CurrentMemoryContext, "predrel merge", ALLOCSET_DEFAULT_SIZES);
        MemoryContext caller = MemoryContextSwitchTo(context);
        Run *first = &store->runs.items[store->runs.count - fan_in];
        int64 start = store->spool->size;
        run_reader_copy(
            run_reader_new(first, fan_in, store->format, store->process_count, store->keys.type),
            store->spool);
        *first = (Run){store->spool, start, store->spool->size, first->level + 1};
        store->runs.count -= fan_in - 1;
        MemoryContextSwitchTo(caller);
        MemoryContextDelete(context);
    }
}

void row_store_flush(RowStore *store)
{
    if (count_rows(store) == 0)
        return;
    MemoryContext caller = MemoryContextSwitchTo(store->context);
    RankedKey *ranked = rank_keys(&store->keys);
    size_t size = measure_run(store, ranked);
    char *image = spool_reserve(store->spool, size);
    lay_out_run(store, ranked, image);
    if (store->format.width == 2)
        scatter_rows(store, (int64 *)image, 2);
    else if (store->format.width == 3)
        scatter_rows(store, (int64 *)image, 3);
    else
        scatter_rows(store, (int64 *)image, store->format.width);
    sort_segments(store, image, size);
    PUSH(store->runs) = (Run){store->spool, store->spool->size, store->spool->size + (int64)size};
    spool_commit(store->spool, size);

    pfree(ranked);
    key_table_clear(&store->keys);
    store->stream_sizes.count = 0;
    continue_after(store, 0);
    add_streams(store);
    merge_last_runs(store);
    MemoryContextSwitchTo(caller);
}

void row_store_finish(RowStore *store)
{
    row_store_flush(store);
    host_free(store->words);
    host_free(store->streams);
    store->words = store->next_words = NULL;
    store->streams = store->next_stream = store->limit = NULL;
    store->capacity = 0;
}

void row_store_close(RowStore *store)
{
    FOR_EACH (spool, store->adopted)
        spool_close(*spool);
    spool_close(store->spool);
}
