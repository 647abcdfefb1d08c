#include "pg/rows/stream_reader.h"

#define BLOCK_ROWS 512
#define MIN_BUFFER_ROWS 16
/* The kernel copies a few blocks faster than one. */
#define MOST_BUFFER_BLOCKS 8

static int compare_segments(const void *a, const void *b, void *unused)
{
    return compare64(((const Segment *)a)->record.first, ((const Segment *)b)->record.first);
}

static bool segments_follow(const StreamReader *reader, const RowFormat *format)
{
    for (int i = 1; i < reader->segments.count; i++) {
        Moment last = reader->segments.items[i - 1].record.last;
        Moment first = reader->segments.items[i].record.first;
        if (first < last || (first == last && format->is_wide))
            return false;
    }
    return true;
}

/* False at its end. */
static bool load_rows(Segment *segment, int64 most, int width)
{
    int64 count = Min(most, segment->record.count - segment->loaded);
    int64 word = segment->loaded * width;
    if (count == 0)
        return false;
    segment->next = segment->rows
                        ? segment->rows + word
                        : spool_read(segment->spool, segment->offset + word * (int64)sizeof(int64),
                                     sizeof(int64) * count * width, segment->buffer);
    segment->end = segment->next + count * width;
    segment->loaded += count;
    return true;
}

static inline bool comes_first(const Head *a, const Head *b, bool is_wide)
{
    if (unlikely(is_wide && a->start == b->start))
        return row_compare(a->segment->next, b->segment->next, true) < 0;
    return a->start < b->start;
}

/* lib/binaryheap.h would cost a call for each comparison, in the hottest loop of unordered input.
 */
static inline void sift_down(Head *heap, int count, int parent, bool is_wide)
{
    Head moved = heap[parent];
    for (int child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && comes_first(&heap[child + 1], &heap[child], is_wide);
        if (!comes_first(&heap[child], &moved, is_wide))
            break;
        heap[parent] = heap[child];
    }
    heap[parent] = moved;
}

void stream_reader_rewind(StreamReader *reader, const RowFormat *format)
{
    int count = reader->segments.count;
    int64 total = 0;
    if (!segments_follow(reader, format))
        host_sort(reader->segments.items, count, sizeof(Segment), compare_segments, NULL);
    reader->is_merging = !segments_follow(reader, format);
    reader->current = reader->heap.count = 0;
    FOR_EACH (segment, reader->segments)
        total += segment->record.count;

    /* Merging needs a buffer for each segment, after one for the blocks returned. */
    const int block_rows = reader->is_merging ? (int)Min(total, BLOCK_ROWS) : 0;
    const int buffer_count = reader->is_merging ? count : 1;
    const size_t affordable = reader->budget / (sizeof(int64) * format->width * buffer_count);
    reader->buffer_rows =
        reader->is_merging
            ? (int)Max(MIN_BUFFER_ROWS, Min(BLOCK_ROWS, affordable))
            : (int)Min(total, BLOCK_ROWS *
                                  Max(1, Min(MOST_BUFFER_BLOCKS, (int64)affordable / BLOCK_ROWS)));
    RESERVE(reader->buffers,
            ((int64)block_rows + (int64)buffer_count * reader->buffer_rows) * format->width);
    for (int i = 0; i < count; i++) {
        Segment *segment = &reader->segments.items[i];
        segment->loaded = 0;
        segment->next = segment->end = NULL;
        segment->buffer =
            reader->buffers.items +
            (reader->is_merging ? (block_rows + i * reader->buffer_rows) * format->width : 0);
        if (reader->is_merging && load_rows(segment, reader->buffer_rows, format->width))
            PUSH(reader->heap) = (Head){segment->next[0], segment};
    }
    for (int parent = reader->heap.count / 2 - 1; parent >= 0; parent--)
        sift_down(reader->heap.items, reader->heap.count, parent, format->is_wide);
}

static RowBlock read_merged(StreamReader *reader, const RowFormat *format)
{
    Head *heap = reader->heap.items;
    int64 *output = reader->buffers.items;
    int count = 0;
    for (; count < BLOCK_ROWS && reader->heap.count > 0; count++) {
        Segment *segment = heap[0].segment;
        for (int word = 0; word < format->width; word++)
            *output++ = *segment->next++;
        if (segment->next < segment->end || load_rows(segment, reader->buffer_rows, format->width))
            heap[0].start = segment->next[0];
        else
            heap[0] = heap[--reader->heap.count];
        sift_down(heap, reader->heap.count, 0, format->is_wide);
    }
    return (RowBlock){reader->buffers.items, count, reader->heap.count == 0};
}

RowBlock stream_reader_read(StreamReader *reader, const RowFormat *format)
{
    if (reader->is_merging)
        return read_merged(reader, format);
    if (reader->current == reader->segments.count)
        return (RowBlock){.is_last = true};
    Segment *segment = &reader->segments.items[reader->current];
    if (segment->next == segment->end)
        load_rows(segment, reader->buffer_rows, format->width);
    const int64 *words = segment->next;
    const int count = (int)Min(BLOCK_ROWS, (segment->end - words) / format->width);
    segment->next += (ptrdiff_t)count * format->width;
    reader->current += segment->next == segment->end && segment->loaded == segment->record.count;
    return (RowBlock){words, count, reader->current == reader->segments.count};
}
