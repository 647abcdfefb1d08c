#include "core/shape/reorder_buffer.h"

void reorder_start(ReorderBuffer *stream, const Shaping *shaping, IdOrder ids, Intervals *output)
{
    shaper_start(&stream->shaper, shaping, ids, output);
    stream->shaper.expects_more = true;
    stream->waiting.count = 0;
    stream->is_sorted = true;
    stream->newest = MOMENT_PAST;
    stream->next_serial = 0;
}

Moment reorder_admits(const ReorderBuffer *stream, Horizon horizon)
{
    const Shaper *shaper = &stream->shaper;
    return shaper->has_previous ? max64(horizon.first_start, moment_next(shaper->previous.start_lo))
                                : horizon.first_start;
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

static void sort_waiting(ReorderBuffer *stream)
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
    added->flags &= ROW_HOLDS | ROW_RELEASES;
    stream->is_sorted &= stream->waiting.count == 1 || compare_rows(added - 1, added, NULL) < 0;
}

bool reorder_finish_row(ReorderBuffer *stream, const Row *row)
{
    Row *rows = stream->waiting.items;
    int low = 0;
    sort_waiting(stream);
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
            return true;
        }
    }
    return false;
}

static bool merges_rows(const Shaping *shaping)
{
    return !shaping->readings && shaping->merge_gap != NO_MERGING;
}

static bool is_final(const Shaping *shaping, const Row *row, Horizon horizon)
{
    if (shaping->readings)
        return row->span.start_lo <= horizon.acts_until;
    return !span_is_ongoing(&row->span) &&
           (!merges_rows(shaping) || row->span.start_lo < horizon.first_start);
}

void reorder_settle(ReorderBuffer *stream, Horizon horizon)
{
    Shaper *shaper = &stream->shaper;
    const Shaping *shaping = shaper->shaping;
    int kept = 0;
    sort_waiting(stream);
    FOR_EACH (row, stream->waiting) {
        if (is_final(shaping, row, horizon) && !(kept > 0 && merges_rows(shaping)))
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

Moment reorder_foresee(const ReorderBuffer *stream, Shaper *scratch)
{
    const Shaping *shaping = stream->shaper.shaping;
    Intervals *output = stream->shaper.output;
    int first = output->count;
    __typeof__(scratch->chain) chain = scratch->chain;
    chain.count = 0;
    FOR_EACH (piece, stream->shaper.chain)
        PUSH(chain) = *piece;
    *scratch = stream->shaper;
    scratch->chain = chain;

    FOR_EACH (row, stream->waiting)
        if (!shaping->readings && (!merges_rows(shaping) || row->span.start_lo < scratch->present))
            shaper_push(scratch, row);
    Moment frontier = shaper_finish(scratch);
    for (int i = first; i < output->count; i++)
        output->items[i].flags |= INTERVAL_OPEN;
    return frontier;
}

bool reorder_is_idle(const ReorderBuffer *stream)
{
    const Shaper *shaper = &stream->shaper;
    return stream->waiting.count == 0 && !shaper->is_open && shaper->chain.count == 0 &&
           !(shaper->shaping->sampled && shaper->has_previous);
}
