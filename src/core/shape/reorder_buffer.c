#include "core/shape/reorder_buffer.h"

void reorder_start(ReorderBuffer *stream, const Shaping *shaping, IdOrder ids, Intervals *output)
{
    shaper_start(&stream->shaper, shaping, ids, output);
    stream->shaper.expects_more = true;
    stream->waiting.count = 0;
    stream->is_sorted = true;
    stream->newest = stream->reached = MOMENT_PAST;
    stream->first_end = MOMENT_FUTURE;
    stream->next_serial = 0;
}

static void copy_shaper(Shaper *to, const Shaper *from)
{
    PieceList chain = to->chain;
    chain.count = 0;
    FOR_EACH (piece, from->chain)
        PUSH(chain) = *piece;
    *to = *from;
    to->chain = chain;
}

void reorder_copy(ReorderBuffer *to, const ReorderBuffer *from)
{
    ReorderBuffer copy = *from;
    copy.shaper = to->shaper;
    copy_shaper(&copy.shaper, &from->shaper);
    copy.waiting = to->waiting;
    copy.waiting.count = 0;
    FOR_EACH (row, from->waiting)
        PUSH(copy.waiting) = *row;
    *to = copy;
}

Moment reorder_admits(const ReorderBuffer *stream, Horizon horizon)
{
    const Shaper *shaper = &stream->shaper;
    return max64(max64(horizon.first_start, stream->reached),
                 shaper->has_previous ? moment_next(shaper->previous.start_lo) : MOMENT_PAST);
}

/* An end is left out, since it can change, and the first row of a merge must stay the first. */
static int compare_rows(const void *left, const void *right, void *unused)
{
    const Row *a = left;
    const Row *b = right;
    int order = compare64(a->span.start_lo, b->span.start_lo);
    if (order == 0)
        order = compare64(a->span.start_hi, b->span.start_hi);
    return order != 0 ? order : compare64((int32_t)(a->serial - b->serial), 0);
}

void reorder_sort(ReorderBuffer *stream)
{
    if (!stream->is_sorted)
        host_sort(stream->waiting.items, stream->waiting.count, sizeof(Row), compare_rows, NULL);
    stream->is_sorted = true;
}

void reorder_add(ReorderBuffer *stream, const Row *row)
{
    Row *added = &PUSH(stream->waiting);
    *added = *row;
    added->serial = stream->next_serial++;
    added->flags &= ROW_MEANING;
    stream->first_end = min64(stream->first_end, reorder_end_of(stream, row));
    stream->is_sorted &= stream->waiting.count == 1 || compare_rows(added - 1, added, NULL) < 0;
}

bool reorder_finish_row(ReorderBuffer *stream, const Row *row)
{
    Row *rows = stream->waiting.items;
    int low = 0;
    reorder_sort(stream);
    for (int high = stream->waiting.count; low < high;) {
        int middle = (low + high) / 2;
        if (rows[middle].span.start_lo < row->span.start_lo)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < stream->waiting.count && rows[low].span.start_lo == row->span.start_lo; low++) {
        Span *span = &rows[low].span;
        if (span_is_ongoing(span) &&
            (span->end_lo <= row->span.end_lo || span_is_instant(&row->span)) &&
            id_compare(&stream->shaper.ids, rows[low].id, row->id) == 0) {
            *span = row->span;
            stream->first_end = min64(stream->first_end, reorder_end_of(stream, row));
            return true;
        }
    }
    return false;
}

static bool merges_rows(const Shaping *shaping)
{
    return !shaping->readings && shaping->merge_gap != NO_MERGING;
}

/* An end from the horizon on can still be corrected, so its row waits. */
static bool end_can_change(const ReorderBuffer *stream, const Row *row, Moment first_start)
{
    const Span *span = &row->span;
    return !stream->shaper.shaping->readings &&
           (span_is_ongoing(span) || (span->end_lo >= first_start && !span_is_instant(span)));
}

static bool is_final(const ReorderBuffer *stream, const Row *row, Horizon horizon)
{
    const Shaping *shaping = stream->shaper.shaping;
    if (shaping->readings)
        return row->span.start_lo <= horizon.acts_until;
    return !end_can_change(stream, row, horizon.first_start) &&
           (!merges_rows(shaping) || row->span.start_lo < horizon.first_start);
}

void reorder_settle(ReorderBuffer *stream, Horizon horizon)
{
    Shaper *shaper = &stream->shaper;
    const Shaping *shaping = shaper->shaping;
    int kept = 0;
    reorder_sort(stream);
    FOR_EACH (row, stream->waiting) {
        if (is_final(stream, row, horizon) && !(kept > 0 && merges_rows(shaping)))
            shaper_push(shaper, row);
        else
            stream->waiting.items[kept++] = *row;
    }
    stream->waiting.count = kept;

    Moment first_waiting = kept > 0 ? stream->waiting.items[0].span.start_lo : MOMENT_FUTURE;
    shaper_settle(shaper, min64(horizon.first_start, first_waiting));
    /* Acting on a reading moves the first start past it. */
    shaper->present = reorder_admits(stream, horizon);
    shaper_settle(shaper, min64(shaper->present, first_waiting));
}

static Span without_end(const Span *span)
{
    return (Span){span->start_lo, span->start_hi, moment_next(span->start_lo), MOMENT_FUTURE};
}

Moment reorder_foresee(const ReorderBuffer *stream, Shaper *scratch, bool trusts_ends)
{
    const Shaping *shaping = stream->shaper.shaping;
    Intervals *output = stream->shaper.output;
    int first = output->count;
    copy_shaper(scratch, &stream->shaper);

    FOR_EACH (waiting, stream->waiting) {
        Row row = *waiting;
        if (shaping->readings || (merges_rows(shaping) && row.span.start_lo >= scratch->present))
            break;
        if (!trusts_ends && end_can_change(stream, &row, scratch->present))
            row.span = without_end(&row.span);
        shaper_push(scratch, &row);
    }
    Moment frontier = shaper_finish(scratch);
    for (int i = first; i < output->count && !trusts_ends; i++)
        output->items[i].flags |= INTERVAL_OPEN;
    return frontier;
}

Moment reorder_release(ReorderBuffer *stream, Horizon horizon, RowSink sink, void *context)
{
    Moment blocked_from = MOMENT_FUTURE;
    int released = 0;
    reorder_sort(stream);
    stream->reached = max64(stream->reached, horizon.first_start);
    FOR_EACH (row, stream->waiting)
        if (row->span.start_lo <= horizon.acts_until)
            stream->reached = max64(stream->reached, moment_next(row->span.start_lo));
    FOR_EACH (row, stream->waiting)
        if (end_can_change(stream, row, stream->reached))
            blocked_from = min64(blocked_from, row->span.start_lo);

    const Moment frontier = min64(stream->reached, blocked_from);
    for (; released < stream->waiting.count &&
           stream->waiting.items[released].span.start_lo < frontier;
         released++)
        sink(context, &stream->waiting.items[released]);
    stream->waiting.count -= released;
    if (released > 0)
        memmove(stream->waiting.items, stream->waiting.items + released,
                sizeof(Row) * stream->waiting.count);
    return frontier;
}

void reorder_forget_ends(ReorderBuffer *stream, Moment time)
{
    FOR_EACH (row, stream->waiting)
        if (end_can_change(stream, row, moment_next(time)))
            row->span = without_end(&row->span);
}

void reorder_forget_ongoing(ReorderBuffer *stream, RowSink sink, void *context)
{
    int kept = 0;
    FOR_EACH (row, stream->waiting) {
        if (end_can_change(stream, row, MOMENT_FUTURE))
            sink(context, row);
        else
            stream->waiting.items[kept++] = *row;
    }
    stream->waiting.count = kept;
}

/* Adds the rows from `first` on that only `ahead` has. The others keep their serial numbers. */
static void add_missing_rows(ReorderBuffer *stream, const ReorderBuffer *ahead, Moment first)
{
    const int count = stream->waiting.count;
    int own = 0;
    FOR_EACH (row, ahead->waiting) {
        const Moment start = row->span.start_lo;
        while (own < count && stream->waiting.items[own].span.start_lo < start)
            own++;
        if (own < count && stream->waiting.items[own].span.start_lo == start)
            own++;
        else if (start >= first)
            reorder_add(stream, row);
    }
}

void reorder_catch_up(ReorderBuffer *stream, const ReorderBuffer *ahead)
{
    const Moment own_first = reorder_admits(stream, (Horizon){MOMENT_PAST});
    const Moment other_first = reorder_admits(ahead, (Horizon){MOMENT_PAST});
    /* A refresh of one key can have given it readings that the other has missed. */
    if (stream->newest > ahead->newest)
        return;
    stream->newest = ahead->newest;
    reorder_sort(stream);
    if (own_first <= other_first) {
        int kept = 0;
        stream->shaper.has_previous = ahead->shaper.has_previous;
        stream->shaper.previous = ahead->shaper.previous;
        stream->reached = max64(stream->reached, ahead->reached);
        FOR_EACH (row, stream->waiting)
            if (row->span.start_lo >= other_first)
                stream->waiting.items[kept++] = *row;
        stream->waiting.count = kept;
    }
    add_missing_rows(stream, ahead, own_first);
}

bool reorder_is_idle(const ReorderBuffer *stream)
{
    const Shaper *shaper = &stream->shaper;
    return stream->waiting.count == 0 && !shaper->is_open && shaper->chain.count == 0 &&
           !(shaper->shaping->sampled && shaper->has_previous);
}

Moment reorder_first_end_after(const ReorderBuffer *stream, Moment time)
{
    Moment first = MOMENT_FUTURE;
    FOR_EACH (row, stream->waiting)
        if (!stream->shaper.shaping->readings && row->span.end_lo > time &&
            !span_is_ongoing(&row->span))
            first = min64(first, row->span.end_lo);
    return first;
}
