#include "pg/join/sorter.h"

#include "core/base/vector.h"
#include "pg/join/sort_keys.h"

/* A larger batch would no longer be sorted within the processor's cache. */
#define MOST_BATCH_BYTES ((size_t)3 * 1024 * 1024)
#define MOST_STRIDE ((size_t)64 * 1024)
#define KEY_BYTES (2 * sizeof(SortKey))
#define PREFETCH_DISTANCE 16

/* Sorted rows, between two positions of a tape. */
typedef struct SortedRun {
    uint64 start;
    uint64 end;
} SortedRun;

typedef struct SortedRunReader {
    SortedRun rest; /* what comes after `row` */
    const JoinRow *row;
    TapeBuffer buffer;
} SortedRunReader;

/* The next row of a run that is being merged. */
typedef struct RunHead {
    int128 place; /* its group and first moment, which then compare without a branch */
    SortedRunReader *reader;
} RunHead;

/* The latest rows, which are sorted together. */
typedef struct Batch {
    Tape rows; /* it never gets a file */
    size_t count;
    JoinRow latest;     /* only the place of the row that was added last */
    bool is_disordered; /* and so needs `keys` */
    SortKey *keys;      /* behind the rows */
    uint64 next;        /* an index into `keys`, or else a position */
} Batch;

struct Sorter {
    size_t memory;
    size_t batch_memory; /* the rest is for `spilled` */
    uint64 memory_used;
    size_t widest_row;
    Batch batch;

    Tape spilled; /* the batches before, as runs */
    JoinRow last_spilled;
    VECTOR(SortedRun) runs;
    int merge_width;
    SortedRunReader *readers;
    RunHead *heap; /* of the readers that have a row */
    int heap_count;
    bool has_lent; /* the row of the first of them */
};

Sorter *sorter_create(size_t memory)
{
    Sorter *sorter = NEW(Sorter);
    sorter->memory = memory;
    sorter->batch_memory = Min(memory - TAPE_BLOCK, MOST_BATCH_BYTES);
    sorter->batch.rows = tape_create(sorter->batch_memory);
    sorter->spilled = tape_create(memory - sorter->batch_memory);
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
static void choose_run(Sorter *sorter, const JoinRow *first)
{
    if (sorter->runs.count == 0 || join_row_precedes(first, &sorter->last_spilled))
        PUSH(sorter->runs) = (SortedRun){.start = sorter->spilled.size};
}

static void note_memory(Sorter *sorter)
{
    const Batch *batch = &sorter->batch;
    sorter->memory_used =
        Max(sorter->memory_used, batch->rows.size +
                                     (batch->is_disordered ? batch->count * KEY_BYTES : 0) +
                                     (sorter->spilled.size - sorter->spilled.filed));
}

static void spill_batch(Sorter *sorter)
{
    Batch *batch = &sorter->batch;
    if (batch->count == 0)
        return;
    CHECK_FOR_INTERRUPTS();
    start_batch(batch);
    if (batch->keys) {
        choose_run(sorter, row_of_key(batch, 0));
        sorter->last_spilled = *row_of_key(batch, batch->count - 1);
        for (const JoinRow *row; (row = next_of_batch(batch));)
            tape_append(&sorter->spilled, row);
    } else {
        choose_run(sorter, tape_read(&batch->rows, 0));
        sorter->last_spilled = batch->latest;
        tape_append_all(&sorter->spilled, &batch->rows);
    }
    LAST(sorter->runs).end = sorter->spilled.size;
    note_memory(sorter);
    tape_clear(&batch->rows);
    *batch = (Batch){.rows = batch->rows};
}

void sorter_add(Sorter *sorter, const LooseRow *row)
{
    Batch *batch = &sorter->batch;
    const size_t size = join_row_size(row);
    const bool is_disordered =
        batch->is_disordered ||
        (batch->count > 0 && place_precedes(row->group, row->extent.first, batch->latest.group,
                                            batch->latest.extent.first));
    if (unlikely(batch->rows.size + size + (is_disordered ? (batch->count + 1) * KEY_BYTES : 0) >
                 sorter->batch_memory))
        spill_batch(sorter);
    else
        batch->is_disordered = is_disordered;
    sorter->widest_row = Max(sorter->widest_row, size);
    batch->count++;
    batch->latest.group = row->group;
    batch->latest.extent.first = row->extent.first;
    join_row_pack(tape_extend(&batch->rows, size), size, row);
    ASSERT(batch->rows.filed == 0);
}

/* False at the end of its run. */
static inline bool advance_head(RunHead *head, Tape *tape)
{
    SortedRunReader *reader = head->reader;
    if (reader->rest.start == reader->rest.end)
        return false;
    const JoinRow *row = reader->row = tape_read_through(tape, &reader->buffer, reader->rest.start);
    reader->rest.start += row->size;
    head->place = ((int128)row->group << 64) + row->extent.first;
    __builtin_prefetch(row + PREFETCH_DISTANCE);
    return true;
}

/* lib/binaryheap.h would cost a call for each comparison. */
static inline void sift_down(RunHead *heap, int count, int parent, RunHead moved)
{
    for (int child; (child = 2 * parent + 1) < count; parent = child) {
        child += heap[child + (child + 1 < count)].place < heap[child].place;
        if (moved.place <= heap[child].place)
            break;
        heap[parent] = heap[child];
    }
    heap[parent] = moved;
}

static void start_merge(Sorter *sorter, Tape *tape, const SortedRun *runs, int count)
{
    ASSERT(count <= sorter->merge_width);
    sorter->heap_count = 0;
    for (int i = 0; i < count; i++) {
        SortedRunReader *reader = &sorter->readers[i];
        reader->rest = runs[i];
        reader->buffer.start = reader->buffer.end = 0;
        reader->buffer.stride = Min(sorter->memory / sorter->merge_width, MOST_STRIDE);
        RunHead head = {.reader = reader};
        if (advance_head(&head, tape))
            sorter->heap[sorter->heap_count++] = head;
    }
    for (int parent = sorter->heap_count / 2 - 1; parent >= 0; parent--)
        sift_down(sorter->heap, sorter->heap_count, parent, sorter->heap[parent]);
    sorter->has_lent = false;
}

static inline const JoinRow *next_of_merge(Sorter *sorter, Tape *tape)
{
    if (sorter->has_lent) {
        RunHead first = {.reader = sorter->heap->reader};
        if (!advance_head(&first, tape))
            first = sorter->heap[--sorter->heap_count];
        sift_down(sorter->heap, sorter->heap_count, 0, first);
    }
    sorter->has_lent = sorter->heap_count > 0;
    return sorter->has_lent ? sorter->heap->reader->row : NULL;
}

/* One pass, which divides their number by the merge's width. */
static void lengthen_runs(Sorter *sorter)
{
    Tape tape = sorter->spilled;
    SortedRun *runs = sorter->runs.items;
    int count = sorter->runs.count;
    sorter->spilled = tape_create(TAPE_BLOCK);
    memset(&sorter->runs, 0, sizeof(sorter->runs));
    for (int first = 0; first < count; first += sorter->merge_width) {
        const uint64 start = sorter->spilled.size;
        start_merge(sorter, &tape, runs + first, Min(sorter->merge_width, count - first));
        for (const JoinRow *row; (row = next_of_merge(sorter, &tape));) {
            CHECK_FOR_INTERRUPTS();
            tape_append(&sorter->spilled, row);
        }
        PUSH(sorter->runs) = (SortedRun){start, sorter->spilled.size};
    }
    tape_free(&tape);
    pfree(runs);
}

static void prepare_merge(Sorter *sorter)
{
    spill_batch(sorter);
    tape_free(&sorter->batch.rows);
    sorter->batch.rows = tape_create(0);
    tape_release_memory(&sorter->spilled);
    /* Runs in memory need no buffers. */
    const size_t buffers =
        sorter->spilled.file ? sorter->memory / Max(TAPE_BLOCK, sorter->widest_row) : SIZE_MAX;
    sorter->merge_width = (int)Min(Max(2, buffers), (size_t)sorter->runs.count);
    sorter->readers = NEW_ARRAY(SortedRunReader, sorter->merge_width);
    sorter->heap = NEW_ARRAY(RunHead, sorter->merge_width);
    while (sorter->runs.count > sorter->merge_width)
        lengthen_runs(sorter);
}

void sorter_start(Sorter *sorter)
{
    if (sorter->runs.count == 0) {
        note_memory(sorter);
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
