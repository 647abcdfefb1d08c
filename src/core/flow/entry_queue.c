#include "core/flow/entry_queue.h"

static void run_clear(EntryRun *run)
{
    run->entries.count = run->motions.count = run->first = 0;
}

void queue_start(EntryQueue *queue, const FlowCell *input, bool has_slopes)
{
    queue->input = input;
    queue->has_slopes = has_slopes;
    run_clear(&queue->head);
    run_clear(&queue->tail);
    queue->pages.count = queue->older_pages = 0;
    queue->paged_values[0] = queue->paged_values[1] = EMPTY_RANGE;
}

void motion_code(Codec *codec, Motion *motion)
{
    motion->slope = codec_double(codec, motion->slope);
    motion->bend_count = (int)codec_unsigned(codec, motion->bend_count);
    codec_require(motion->bend_count >= 0 && motion->bend_count <= MAX_BENDS);
    for (Bend *bend = motion->bends; bend < motion->bends + motion->bend_count; bend++) {
        bend->size = codec_double(codec, bend->size);
        bend->rate = codec_double(codec, bend->rate);
    }
}

void entry_code(ShapeCodec *shapes, ScalarKind kind, TrackEntry *entry, Motion *motion)
{
    Codec *codec = shapes->codec;
    const TrackEntry was = codec->output ? *entry : (TrackEntry){0};
    const Tick at = shape_code_time(shapes, was.at);
    const Scalar value = shape_code_scalar(shapes, kind, (Scalar){was.word, was.is_null});
    *entry = (TrackEntry){at, value.word, value.is_null, codec_flag(codec, was.is_sample)};
    if (!motion)
        return;
    if (!codec->output)
        *motion = (Motion){0};
    entry->is_jump = codec_flag(codec, was.is_jump);
    motion_code(codec, motion);
}

/* Writes `count` entries from `first` on, or reads some and adds them to the run. */
static void code_entries(ShapeCodec *shapes, const EntryQueue *queue, EntryRun *run, int first,
                         int count)
{
    count = codec_count(shapes->codec, count);
    if (!shapes->codec->output) {
        first = run->entries.count;
        RESERVE(run->entries, first + count);
        run->entries.count += count;
        if (queue->has_slopes) {
            RESERVE(run->motions, first + count);
            run->motions.count += count;
        }
    }
    for (int i = first; i < first + count; i++)
        entry_code(shapes, cell_kind(queue->input), &run->entries.items[i],
                   queue->has_slopes ? &run->motions.items[i] : NULL);
}

static void code_run(ShapeCodec *shapes, const EntryQueue *queue, EntryRun *run)
{
    code_entries(shapes, queue, run, run->first, run->entries.count - run->first);
}

static void move_entries(const EntryQueue *queue, EntryRun *to, EntryRun *from, int first)
{
    for (int i = first; i < from->entries.count; i++) {
        PUSH(to->entries) = from->entries.items[i];
        if (queue->has_slopes)
            PUSH(to->motions) = from->motions.items[i];
    }
    from->entries.count = first;
    from->motions.count = queue->has_slopes ? first : 0;
}

static void drop_front(const EntryQueue *queue, EntryRun *run, int count)
{
    run->entries.count -= count;
    memmove(run->entries.items, run->entries.items + count,
            sizeof(TrackEntry) * run->entries.count);
    if (queue->has_slopes) {
        run->motions.count -= count;
        memmove(run->motions.items, run->motions.items + count,
                sizeof(Motion) * run->motions.count);
    }
    run->first = 0;
}

static ShapeCodec page_codec(const EntryQueue *queue, Codec *codec)
{
    return (ShapeCodec){codec, queue->input->scope->pages.printer, STATE_CURRENT};
}

static void read_page(EntryQueue *queue, int64_t number, EntryRun *run)
{
    const PageStore *store = &queue->input->scope->pages;
    const int had = run->entries.count;
    codec_require(store->get != NULL);
    Codec codec = store->get(store->context, number);
    ShapeCodec shapes = page_codec(queue, &codec);
    code_run(&shapes, queue, run);
    codec_require(run->entries.count == had + PAGE_ENTRIES);
    host_check_interrupts();
}

static void forget_pages(EntryQueue *queue)
{
    move_entries(queue, &queue->head, &queue->tail, 0);
    queue->pages.count = queue->older_pages = 0;
    queue->paged_values[0] = queue->paged_values[1] = EMPTY_RANGE;
}

void queue_refill_head(EntryQueue *queue)
{
    drop_front(queue, &queue->head, queue->head.first);
    if (queue->head.entries.count > 0 || queue->pages.count == 0)
        return;
    read_page(queue, queue->pages.items[0], &queue->head);
    memmove(queue->pages.items, queue->pages.items + 1, sizeof(int64_t) * --queue->pages.count);
    if (queue->pages.count == 0)
        forget_pages(queue);
    else if (--queue->older_pages <= 0) {
        queue->paged_values[0] = queue->paged_values[1];
        queue->paged_values[1] = EMPTY_RANGE;
        queue->older_pages = queue->pages.count;
    }
}

void queue_refill_tail(EntryQueue *queue)
{
    read_page(queue, queue->pages.items[--queue->pages.count], &queue->tail);
    queue->older_pages = (int)min64(queue->older_pages, queue->pages.count);
    if (queue->pages.count == 0)
        forget_pages(queue);
}

static ValueRange values_of(const EntryQueue *queue, const EntryRun *run, int first, int end)
{
    ValueRange range = EMPTY_RANGE;
    for (const TrackEntry *entry = run->entries.items + first; first < end; first++, entry++)
        range = range_hull(
            range, range_of_scalar(cell_kind(queue->input), (Scalar){entry->word, entry->is_null}));
    return range;
}

ValueRange queue_values(const EntryQueue *queue)
{
    return range_hull(
        range_hull(values_of(queue, &queue->head, queue->head.first, queue->head.entries.count),
                   values_of(queue, &queue->tail, 0, queue->tail.entries.count)),
        range_hull(queue->paged_values[0], queue->paged_values[1]));
}

static void page_out(EntryQueue *queue)
{
    const PageStore *store = &queue->input->scope->pages;
    EntryRun *tail = &queue->tail;
    Bytes bytes = {0};
    int done = 0;
    if (queue->pages.count == 0 && queue_length(queue) > 2 * PAGE_ENTRIES)
        move_entries(queue, tail, &queue->head, queue->head.first + PAGE_ENTRIES);
    for (; tail->entries.count - done > PAGE_ENTRIES; done += PAGE_ENTRIES) {
        Codec codec = codec_writer(&bytes);
        ShapeCodec shapes = page_codec(queue, &codec);
        bytes.count = 0;
        code_entries(&shapes, queue, tail, done, PAGE_ENTRIES);
        PUSH(queue->pages) = store->put(store->context, &bytes);
        queue->paged_values[1] =
            range_hull(queue->paged_values[1], values_of(queue, tail, done, done + PAGE_ENTRIES));
        host_check_interrupts();
    }
    if (done > 0)
        drop_front(queue, tail, done);
    host_free(bytes.items);
}

static void page_in(EntryQueue *queue)
{
    FOR_EACH (number, queue->pages)
        read_page(queue, *number, &queue->head);
    forget_pages(queue);
}

static void code_range(Codec *codec, ValueRange *range)
{
    range->low = codec_double(codec, range->low);
    range->high = codec_double(codec, range->high);
    range->may_be_null = codec_flag(codec, range->may_be_null);
}

void queue_code(ShapeCodec *shapes, EntryQueue *queue)
{
    Codec *codec = shapes->codec;
    uint64_t before = 0;
    if (codec->output)
        (shapes->used_pages ? page_out : page_in)(queue);
    code_run(shapes, queue, &queue->head);
    CODEC_VECTOR(codec, queue->pages);
    FOR_EACH (number, queue->pages) {
        before += (uint64_t)codec_signed(codec, (int64_t)((uint64_t)*number - before));
        *number = (int64_t)before;
        if (codec->output && shapes->used_pages)
            PUSH(*shapes->used_pages) = *number;
    }
    if (queue->pages.count == 0)
        return;
    code_run(shapes, queue, &queue->tail);
    codec_require(queue_front(queue) && queue->tail.entries.count > 0);
    queue->older_pages = (int)(codec_unsigned(codec, queue->older_pages) & INT_MAX);
    code_range(codec, &queue->paged_values[0]);
    code_range(codec, &queue->paged_values[1]);
}
