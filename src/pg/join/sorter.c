#include "pg/join/sorter.h"

#include "lib/binaryheap.h"

#include "core/base/vector.h"
#include "pg/join/sort_keys.h"

/* A larger batch would make no sort faster, and one that can't be cancelled for longer. */
#define MOST_MEMORY ((size_t)1 << 30)
#define KEY_BYTES (2 * sizeof(SortKey))
#define PREFETCH_DISTANCE 16

/* Sorted rows, between two positions of a tape. */
typedef struct Run {
    uint64 start;
    uint64 end;
} Run;

typedef struct RunReader {
    Run rest; /* what comes after `row` */
    const JoinRow *row;
    TapeBuffer buffer;
} RunReader;

/* The rows in memory. */
typedef struct Batch {
    Tape rows; /* it never gets a file */
    size_t count;
    uint64 latest;      /* the position of the row that was added last */
    bool is_disordered; /* and so needs `keys` */
    SortKey *keys;      /* behind the rows */
    uint64 next;        /* an index into `keys`, or else a position */
} Batch;

struct Sorter {
    size_t memory;
    uint64 memory_used;
    size_t widest_row;
    Batch batch;

    Tape spilled;
    JoinRow last_spilled;
    VECTOR(Run) runs;
    int merge_width;
    RunReader *readers;
    binaryheap *heap; /* of the readers that have a row */
    bool has_lent;    /* the row of the first of them */
};

Sorter *sorter_create(size_t memory)
{
    Sorter *sorter = NEW(Sorter);
    sorter->memory = Min(memory, MOST_MEMORY);
    sorter->batch.rows = tape_create(sorter->memory);
    sorter->spilled = tape_create(TAPE_BLOCK);
    return sorter;
}

static void start_batch(Batch *batch)
{
    batch->next = 0;
    if (!batch->is_disordered || batch->keys)
        return;
    batch->keys = tape_spare_room(&batch->rows, batch->count * KEY_BYTES);
    ASSERT(batch->rows.filed == 0);
    uint64 position = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const JoinRow *row = tape_read(&batch->rows, position);
        batch->keys[i] = (SortKey){row->extent.first, row->group, position / MAXIMUM_ALIGNOF};
        position += row->size;
    }
    sort_keys(batch->keys, batch->keys + batch->count, batch->count);
}

static inline const JoinRow *row_of_key(const Batch *batch, size_t index)
{
    return (const JoinRow *)(batch->rows.tail->memory +
                             (size_t)batch->keys[index].place * MAXIMUM_ALIGNOF);
}

static inline const JoinRow *next_of_batch(Batch *batch)
{
    if (!batch->keys) {
        const JoinRow *row =
            batch->next < batch->rows.size ? tape_read(&batch->rows, batch->next) : NULL;
        batch->next += row ? row->size : 0;
        return row;
    }
    if (batch->next + PREFETCH_DISTANCE < batch->count) {
        const JoinRow *soon = row_of_key(batch, batch->next + PREFETCH_DISTANCE);
        __builtin_prefetch(&batch->keys[batch->next] + 4 * PREFETCH_DISTANCE);
        __builtin_prefetch(soon);
        __builtin_prefetch(soon + 1);
    }
    return batch->next < batch->count ? row_of_key(batch, batch->next++) : NULL;
}

/* A run goes on for as long as the rows are in order, so an ordered input makes only one. */
static inline void spill_row(Sorter *sorter, const JoinRow *row)
{
    CHECK_FOR_INTERRUPTS();
    if (sorter->runs.count == 0 || join_row_precedes(row, &sorter->last_spilled))
        PUSH(sorter->runs) = (Run){.start = sorter->spilled.size};
    sorter->last_spilled = *tape_append(&sorter->spilled, row);
    LAST(sorter->runs).end = sorter->spilled.size;
}

static void spill_batch(Sorter *sorter)
{
    Batch *batch = &sorter->batch;
    start_batch(batch);
    for (const JoinRow *row; (row = next_of_batch(batch));)
        spill_row(sorter, row);
    tape_clear(&batch->rows);
    *batch = (Batch){.rows = batch->rows};
}

static inline bool breaks_order(Batch *batch, const LooseRow *row)
{
    const JoinRow *latest = batch->count > 0 ? tape_read(&batch->rows, batch->latest) : NULL;
    return latest &&
           place_precedes(row->group, row->extent.first, latest->group, latest->extent.first);
}

void sorter_add(Sorter *sorter, const LooseRow *row)
{
    Batch *batch = &sorter->batch;
    size_t size = join_row_size(row);
    bool is_disordered = batch->is_disordered || breaks_order(batch, row);
    uint64 needed = batch->rows.size + size + (is_disordered ? (batch->count + 1) * KEY_BYTES : 0);
    if (unlikely(needed > sorter->memory)) {
        spill_batch(sorter);
    } else {
        batch->is_disordered = is_disordered;
        sorter->memory_used = Max(sorter->memory_used, needed);
    }
    sorter->widest_row = Max(sorter->widest_row, size);
    batch->count++;
    batch->latest = batch->rows.size;
    join_row_pack(tape_extend(&batch->rows, size), size, row);
    ASSERT(batch->rows.filed == 0);
}

/* The heap puts the greatest first. */
static int compare_readers(Datum a, Datum b, void *unused)
{
    const JoinRow *a_row = ((const RunReader *)DatumGetPointer(a))->row;
    const JoinRow *b_row = ((const RunReader *)DatumGetPointer(b))->row;
    return join_row_precedes(a_row, b_row) - join_row_precedes(b_row, a_row);
}

static inline bool advance_reader(RunReader *reader, Tape *tape)
{
    if (reader->rest.start == reader->rest.end)
        return false;
    reader->row = tape_read_through(tape, &reader->buffer, reader->rest.start);
    reader->rest.start += reader->row->size;
    return true;
}

static void start_merge(Sorter *sorter, Tape *tape, const Run *runs, int count)
{
    ASSERT(count <= sorter->merge_width);
    binaryheap_reset(sorter->heap);
    for (int i = 0; i < count; i++) {
        RunReader *reader = &sorter->readers[i];
        reader->rest = runs[i];
        reader->buffer.start = reader->buffer.end = 0;
        if (advance_reader(reader, tape))
            binaryheap_add(sorter->heap, PointerGetDatum(reader));
    }
    sorter->has_lent = false;
}

static inline const JoinRow *next_of_merge(Sorter *sorter, Tape *tape)
{
    if (sorter->has_lent) {
        Datum first = binaryheap_first(sorter->heap);
        if (advance_reader((RunReader *)DatumGetPointer(first), tape))
            binaryheap_replace_first(sorter->heap, first);
        else
            binaryheap_remove_first(sorter->heap);
    }
    sorter->has_lent = !binaryheap_empty(sorter->heap);
    return sorter->has_lent ? ((RunReader *)DatumGetPointer(binaryheap_first(sorter->heap)))->row
                            : NULL;
}

/* One pass, which divides their number by the merge's width. */
static void lengthen_runs(Sorter *sorter)
{
    Tape tape = sorter->spilled;
    Run *runs = sorter->runs.items;
    int count = sorter->runs.count;
    sorter->spilled = tape_create(TAPE_BLOCK);
    memset(&sorter->runs, 0, sizeof(sorter->runs));
    for (int first = 0; first < count; first += sorter->merge_width) {
        start_merge(sorter, &tape, runs + first, Min(sorter->merge_width, count - first));
        for (const JoinRow *row; (row = next_of_merge(sorter, &tape));)
            spill_row(sorter, row);
    }
    tape_free(&tape);
    pfree(runs);
}

static void prepare_merge(Sorter *sorter)
{
    spill_batch(sorter);
    tape_free(&sorter->batch.rows);
    sorter->batch.rows = tape_create(0);
    size_t buffers = sorter->memory / Max(TAPE_BLOCK, sorter->widest_row);
    sorter->merge_width = (int)Min(Max(2, buffers), (size_t)sorter->runs.count);
    sorter->readers = NEW_ARRAY(RunReader, sorter->merge_width);
    sorter->heap = binaryheap_allocate(sorter->merge_width, compare_readers, NULL);
    while (sorter->runs.count > sorter->merge_width)
        lengthen_runs(sorter);
}

void sorter_start(Sorter *sorter)
{
    if (sorter->runs.count == 0) {
        start_batch(&sorter->batch);
        return;
    }
    if (!sorter->heap)
        prepare_merge(sorter);
    start_merge(sorter, &sorter->spilled, sorter->runs.items, sorter->runs.count);
}

const JoinRow *sorter_next(Sorter *sorter)
{
    return sorter->heap ? next_of_merge(sorter, &sorter->spilled) : next_of_batch(&sorter->batch);
}

bool sorter_is_empty(const Sorter *sorter)
{
    return sorter->batch.count == 0 && sorter->runs.count == 0;
}

uint64 sorter_memory_used(const Sorter *sorter)
{
    return Max(sorter->memory_used, sorter->widest_row);
}

uint64 sorter_disk_used(const Sorter *sorter)
{
    return sorter->spilled.most_filed;
}

void sorter_free(Sorter *sorter)
{
    tape_free(&sorter->batch.rows);
    tape_free(&sorter->spilled);
    for (int i = 0; i < sorter->merge_width; i++)
        host_free(sorter->readers[i].buffer.bytes);
    host_free(sorter->runs.items);
    host_free(sorter->readers);
    host_free(sorter->heap);
    pfree(sorter);
}
