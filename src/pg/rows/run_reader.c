#include "pg/rows/run_reader.h"

/* Enough for most records, without their rows. */
#define HEADER_ROOM (BLCKSZ / 4)
/* Of all runs together. More would have left the processor's cache before it is used. */
#define MOST_WINDOW_BYTES ((int64)3 * 1024 * 1024)

struct RunCursor {
    Run run; /* its start moves to the record after the current one */
    const KeyRecord *record;
    Datum key;
    int64 rank;
    int64 record_offset;
    int64 rows_offset;

    /* What was last read of a run in a file. */
    VECTOR(char) window;
    int64 window_start;
};

/* If it has to read, it takes `wanted` bytes. */
static const KeyRecord *peek(RunCursor *cursor, int64 size, int64 wanted)
{
    const Run *run = &cursor->run;
    const int64 offset = cursor->record_offset;
    if (!run->spool->file)
        return (const KeyRecord *)(run->spool->memory + offset);
    if (offset + size > cursor->window_start + cursor->window.count) {
        const int length = (int)Min(run->end - offset, Max(size, wanted));
        if (length > cursor->window.capacity) {
            cursor->window.items = host_resize(cursor->window.items, length);
            cursor->window.capacity = length;
        }
        temp_file_read(run->spool->file, offset, cursor->window.items, length);
        cursor->window_start = offset;
        cursor->window.count = length;
    }
    return (const KeyRecord *)(cursor->window.items + (offset - cursor->window_start));
}

static void point_at(RunCursor *cursor, const KeyRecord *record)
{
    cursor->record = record;
    cursor->key = record->key_size > 0 ? PointerGetDatum(record + 1) : record->key;
}

static const SegmentRecord *segment_records(const KeyRecord *record)
{
    return (const SegmentRecord *)((const char *)(record + 1) + record->key_size);
}

static bool read_record(const RunReader *reader, RunCursor *cursor)
{
    if (cursor->run.start == cursor->run.end)
        return false;
    /* After a long record, the next block is unlikely to hold several. */
    const int64 wanted = cursor->run.start - cursor->record_offset > BLCKSZ ? HEADER_ROOM : BLCKSZ;
    cursor->record_offset = cursor->run.start;
    const int64 size = (int64)key_record_size(peek(cursor, sizeof(KeyRecord), wanted));
    const KeyRecord *record = peek(cursor, size, wanted);
    point_at(cursor, record);
    cursor->rank = record->is_shared ? 0 : value_rank(reader->key_type, cursor->key);
    cursor->rows_offset = cursor->run.start += size;
    for (int i = 0; i < slot_set_size(record->processes); i++)
        cursor->run.start +=
            segment_records(record)[i].count * reader->rows.format.width * (int64)sizeof(int64);
    return true;
}

/* In one read with the next record, if there is room. Otherwise each stream reads its own. */
static void fetch_rows(const RunReader *reader, RunCursor *cursor)
{
    const int64 size = cursor->run.start - cursor->record_offset;
    const int64 wanted = Max(size + HEADER_ROOM, BLCKSZ);
    if (wanted <= reader->window_budget)
        point_at(cursor, peek(cursor, size, wanted));
}

static void take_segments(RunReader *reader, const RunCursor *cursor)
{
    const SegmentRecord *record = segment_records(cursor->record);
    int64 offset = cursor->rows_offset;
    FOR_SLOTS (process, cursor->record->processes) {
        int64 end = offset + record->count * reader->rows.format.width * (int64)sizeof(int64);
        /* Shared segments outlast the window. */
        bool at_hand =
            end <= cursor->window_start + cursor->window.count && !cursor->record->is_shared;
        PUSH(reader->streams[process].segments) = (Segment){
            *record++, cursor->run.spool, offset,
            at_hand ? (const int64 *)(cursor->window.items + (offset - cursor->window_start))
                    : NULL};
        offset = end;
    }
}

static int compare_keys(const RunReader *reader, const RunCursor *a, const RunCursor *b)
{
    return a->rank != b->rank ? compare64(a->rank, b->rank)
                              : value_compare_keys(reader->key_type, a->key, b->key);
}

/* The heap gives its greatest: the least key, from the earliest run. */
static int compare_cursors(Datum left, Datum right, void *reader)
{
    const RunCursor *a = (const RunCursor *)DatumGetPointer(left);
    const RunCursor *b = (const RunCursor *)DatumGetPointer(right);
    int order = compare_keys(reader, b, a);
    return order != 0 ? order : (a < b) - (a > b);
}

static void rewind_stream(RowReader *rows, int process)
{
    RunReader *reader = (RunReader *)rows;
    MemoryContext caller = MemoryContextSwitchTo(reader->context);
    stream_reader_rewind(&reader->streams[process], &rows->format);
    MemoryContextSwitchTo(caller);
}

static RowBlock read_stream(RowReader *rows, int process)
{
    return stream_reader_read(&((RunReader *)rows)->streams[process], &rows->format);
}

RunReader *run_reader_new(const Run *runs, int count, RowFormat format, int process_count,
                          ValueType *key_type)
{
    RunReader *reader = NEW(RunReader);
    reader->runs = runs;
    reader->run_count = count;
    reader->cursors = NEW_ARRAY(RunCursor, count);
    reader->rows = (RowReader){format, rewind_stream, read_stream};
    reader->context = CurrentMemoryContext;
    reader->key_type = key_type;
    reader->window_budget = Min((int64)work_mem * 1024, MOST_WINDOW_BYTES) / Max(count, 1);
    reader->waiting = binaryheap_allocate(Max(count, 1), compare_cursors, reader);
    reader->streams = NEW_ARRAY(StreamReader, process_count);
    for (int process = 0; process < process_count; process++)
        reader->streams[process].budget = (size_t)work_mem * 1024 / 2 / process_count;
    run_reader_restart(reader);
    return reader;
}

void run_reader_restart(RunReader *reader)
{
    MemoryContext caller = MemoryContextSwitchTo(reader->context);
    FOR_SLOTS (process, reader->keyed | reader->shared)
        reader->streams[process].segments.count = 0;
    reader->keyed = reader->shared = 0;
    reader->at_key.count = 0;
    binaryheap_reset(reader->waiting);
    for (int i = 0; i < reader->run_count; i++) {
        RunCursor *cursor = &reader->cursors[i];
        *cursor = (RunCursor){reader->runs[i], .window = cursor->window};
        cursor->window.count = 0;
        bool has_key = read_record(reader, cursor);
        if (has_key && cursor->record->is_shared) {
            reader->shared |= cursor->record->processes;
            take_segments(reader, cursor);
            has_key = read_record(reader, cursor);
        }
        if (has_key)
            binaryheap_add(reader->waiting, PointerGetDatum(cursor));
    }
    MemoryContextSwitchTo(caller);
}

static bool move_on(RunReader *reader, bool needs_rows)
{
    MemoryContext caller = MemoryContextSwitchTo(reader->context);
    CHECK_FOR_INTERRUPTS();
    FOR_SLOTS (process, reader->keyed)
        reader->streams[process].segments.count = 0;
    FOR_EACH (cursor, reader->at_key)
        if (read_record(reader, *cursor))
            binaryheap_add(reader->waiting, PointerGetDatum(*cursor));
    reader->keyed = 0;
    reader->at_key.count = 0;

    while (!binaryheap_empty(reader->waiting)) {
        RunCursor *cursor = (RunCursor *)DatumGetPointer(binaryheap_first(reader->waiting));
        if (reader->at_key.count > 0 && compare_keys(reader, reader->at_key.items[0], cursor) != 0)
            break;
        binaryheap_remove_first(reader->waiting);
        PUSH(reader->at_key) = cursor;
        if (needs_rows) {
            fetch_rows(reader, cursor);
            reader->keyed |= cursor->record->processes;
            take_segments(reader, cursor);
        }
        reader->key = reader->at_key.items[0]->key;
    }
    MemoryContextSwitchTo(caller);
    return reader->at_key.count > 0;
}

bool run_reader_next_key(RunReader *reader)
{
    return move_on(reader, true);
}

bool run_reader_skip_key(RunReader *reader)
{
    return move_on(reader, false);
}

SegmentRecord run_reader_extent(const RunReader *reader, int process)
{
    SegmentRecord whole = {0, MOMENT_FUTURE, MOMENT_PAST};
    FOR_EACH (segment, reader->streams[process].segments)
        whole = (SegmentRecord){whole.count + segment->record.count,
                                min64(whole.first, segment->record.first),
                                max64(whole.last, segment->record.last)};
    return whole;
}

static void copy_record(RunReader *reader, const ValueType *type, SlotSet processes, Spool *spool)
{
    KeyRecord record = key_record(type, reader->key, processes);
    SegmentRecord *segment =
        key_record_write(spool_reserve(spool, key_record_size(&record)), &record, type);
    FOR_SLOTS (process, processes)
        *segment++ = run_reader_extent(reader, (int)process);
    spool_commit(spool, key_record_size(&record));

    FOR_SLOTS (process, processes) {
        rewind_stream(&reader->rows, (int)process);
        for (RowBlock block = {0}; !block.is_last;) {
            CHECK_FOR_INTERRUPTS();
            block = read_stream(&reader->rows, (int)process);
            spool_append(spool, block.words,
                         sizeof(int64) * block.count * reader->rows.format.width);
        }
    }
}

void run_reader_copy(RunReader *reader, Spool *spool)
{
    if (reader->shared)
        copy_record(reader, NULL, reader->shared, spool);
    while (run_reader_next_key(reader))
        copy_record(reader, reader->key_type, reader->keyed, spool);
}
