/* The first half of shaping: from readings or interval rows to pieces. */
#include "core/shape/shaper.h"

void shaper_start(Shaper *shaper, const Shaping *shaping, IdOrder ids, Intervals *output)
{
    shaper->shaping = shaping;
    shaper->ids = ids;
    shaper->output = output;
    shaper->pieces = NULL;
    shaper->doubted_until = MOMENT_FUTURE;
    shaper->expects_more = shaper->ties.is_holding = shaper->has_previous = shaper->is_open = false;
    shaper->present = MOMENT_PAST;
    shaper->chain.count = 0;
}

static Moment after_previous(const Shaper *shaper)
{
    return shaper->has_previous ? moment_next(shaper->previous.start_lo) : MOMENT_PAST;
}

static bool changes_nothing(const Shaper *shaper)
{
    const Shaping *shaping = shaper->shaping;
    return !shaper->pieces && shaping->merge_gap == NO_MERGING && shaping->min_duration == 0 &&
           shaping->max_duration == UNBOUNDED && !shaping->sampled;
}

static void put_piece(Shaper *shaper, const TimeInterval *interval, Moment sampled_end)
{
    if (changes_nothing(shaper) && shaper->shaping->clock_error == 0) {
        PUSH(*shaper->output) = *interval;
        return;
    }
    shaper_add_piece(shaper,
                     &(Piece){*interval, interval->span, shaper->before_opening, sampled_end, 1,
                              !span_is_instant(&interval->span), MOMENT_PAST});
}

static void close_interval(Shaper *shaper, Moment end_lo, Moment end_hi, Moment sampled_end,
                           uint32_t flags)
{
    const Row *opening = &shaper->opening;
    TimeInterval interval = {{opening->span.start_lo, opening->span.start_hi, end_lo, end_hi},
                             opening->id,
                             0,
                             opening->serial,
                             flags};
    if (!span_is_exact(&interval.span))
        span_make_period(interval.span, &interval.span);
    shaper->is_open = false;
    shaper->turns++;
    put_piece(shaper, &interval, sampled_end);
}

void shaper_open(Shaper *shaper, Moment start)
{
    shaper->is_open = true;
    shaper->opening = (Row){span_exact(start, start), NO_ID};
}

void shaper_close(Shaper *shaper, Moment end_lo, Moment end_hi, uint32_t flags)
{
    close_interval(shaper, end_lo, end_hi, end_lo, flags);
}

static void close_by_silence(Shaper *shaper)
{
    Span end = span_widen(&shaper->previous, shaper->shaping->max_silence);
    Moment end_lo =
        moment_ceiling(moment_widen(shaper->previous.start_lo) + shaper->shaping->max_silence);
    close_interval(shaper, end_lo, end.start_hi, end_lo, 0);
}

static void check_silence(Shaper *shaper, Moment next_reading)
{
    Duration limit = shaper->shaping->max_silence;
    if (shaper->is_open && limit != UNBOUNDED &&
        moment_difference(next_reading, shaper->previous.start_lo) > limit)
        close_by_silence(shaper);
}

static bool releases(const Shaper *shaper, uint32_t flags)
{
    return shaper->shaping->has_releases ? flags & ROW_RELEASES : !(flags & ROW_HOLDS);
}

static void act_on_held(Shaper *shaper)
{
    const Row *reading = &shaper->ties.held;
    if (!shaper->ties.is_holding)
        return;
    if (!(reading->flags & ROW_UNBROKEN))
        check_silence(shaper, reading->span.start_lo);
    if (shaper->is_open) {
        if (releases(shaper, reading->flags))
            close_interval(shaper, reading->span.start_lo, reading->span.start_hi,
                           after_previous(shaper), 0);
    } else if (reading->flags & ROW_HOLDS) {
        shaper->is_open = true;
        shaper->turns++;
        shaper->opening = *reading;
        shaper->before_opening = after_previous(shaper);
    }
    shaper->previous = (Span){reading->span.start_lo, reading->span.start_hi,
                              reading->span.start_lo, reading->span.start_hi};
    shaper->has_previous = true;
    shaper->ties.is_holding = false;
}

void shaper_push(Shaper *shaper, const Row *row)
{
    if (!shaper->shaping->readings) {
        TimeInterval interval = {row->span,
                                 row->id,
                                 0,
                                 row->serial,
                                 (shaper->pieces || shaper->shaping->merge_gap != NO_MERGING) &&
                                         span_is_instant(&row->span)
                                     ? INTERVAL_ENDS_IN_INSTANT
                                     : 0,
                                 row->value};
        if (shaper->expects_more && span_is_ongoing(&row->span)) {
            interval.span.end_lo = max64(row->span.end_lo, shaper->present);
            interval.flags = INTERVAL_OPEN;
        }
        put_piece(shaper, &interval, row->span.end_lo);
        return;
    }
    if (ties_end_at(&shaper->ties, row))
        act_on_held(shaper);
    ties_offer(&shaper->ties, &shaper->ids, row);
}

/* Inside a run of like readings, only the first and the last two can matter. */
static void push_narrow_readings(Shaper *shaper, const RowFormat *format, const RowBlock *block)
{
    const int width = format->width;
    const int64_t *end = block->words + (ptrdiff_t)block->count * width;
    for (const int64_t *words = block->words; words < end; words += width) {
        Row row = row_unpack(format, true, words);
        shaper_push(shaper, &row);

        int64_t flags = words[1];
        bool steady = shaper->is_open ? !releases(shaper, flags) : !(flags & ROW_HOLDS);
        if (!steady || shaper->ties.held.flags != flags)
            continue;
        const int64_t *last = words;
        while (last + width < end && last[width + 1] == flags && last[width] != last[0])
            last += width;
        if (last > words + width)
            words = last - (ptrdiff_t)2 * width;
    }
}

static void push_narrow_intervals(Shaper *shaper, const RowFormat *format, const RowBlock *block)
{
    Intervals *output = shaper->output;
    /* Copies, which no store can be taken to change. */
    const Duration error = shaper->shaping->clock_error;
    const int width = format->width;
    const bool has_id = format->has_id;
    const int64_t *end = block->words + (ptrdiff_t)block->count * width;
    RESERVE(*output, output->count + block->count);
    TimeInterval *next = output->items + output->count;
    for (const int64_t *words = block->words; words < end; words += width) {
        const Moment start = words[0];
        const Moment finish = words[1];
        /* Ongoing rows, and times near the ends of the range, take the general path. */
        if (start < MOMENT_MIN + error || finish > MOMENT_MAX - error || finish == PACKED_ONGOING) {
            Row row = row_unpack(format, false, words);
            output->count = (int)(next - output->items);
            shaper_push(shaper, &row);
            next = output->items + output->count;
            continue;
        }
        *next++ =
            (TimeInterval){.span = {start - error, start + error, finish - error, finish + error},
                           .id = has_id ? words[width - 1] : NO_ID};
    }
    output->count = (int)(next - output->items);
}

void shaper_push_block(Shaper *shaper, const RowFormat *format, const RowBlock *block)
{
    const Shaping *shaping = shaper->shaping;
    if (!format->is_wide && shaping->readings && shaping->max_silence == UNBOUNDED)
        push_narrow_readings(shaper, format, block);
    else if (!format->is_wide && !shaping->readings && changes_nothing(shaper))
        push_narrow_intervals(shaper, format, block);
    else {
        for (int i = 0; i < block->count; i++) {
            Row row =
                row_unpack(format, shaping->readings, block->words + (ptrdiff_t)i * format->width);
            shaper_push(shaper, &row);
        }
    }
}

void shaper_settle(Shaper *shaper, Moment horizon)
{
    act_on_held(shaper);
    check_silence(shaper, horizon);
    if (!shaper_chain_can_reach(shaper, shaper->is_open ? shaper->opening.span.start_lo : horizon))
        shaper_end_chain(shaper, false);
}

Moment shaper_finish(Shaper *shaper)
{
    act_on_held(shaper);
    if (shaper->expects_more)
        shaper_settle(shaper, shaper->present);
    else if (shaper->is_open && shaper->shaping->max_silence != UNBOUNDED)
        close_by_silence(shaper);
    if (shaper->is_open)
        close_interval(shaper, max64(after_previous(shaper), shaper->present), MOMENT_FUTURE,
                       after_previous(shaper), shaper->expects_more ? INTERVAL_OPEN : 0);
    shaper_end_chain(shaper, shaper->expects_more);
    return shaper_frontier(shaper, shaper->present);
}

Moment shaper_frontier(const Shaper *shaper, Moment next_row)
{
    bool sampled = shaper->shaping->sampled;
    Moment frontier = sampled ? after_previous(shaper) : next_row;
    if (shaper->is_open)
        frontier = sampled ? shaper->before_opening : shaper->opening.span.start_lo;
    if (shaper->chain.count > 0)
        frontier = sampled ? shaper->chain.items[0].sampled_start
                           : shaper->chain.items[0].interval.span.start_lo;
    return moment_floor(moment_widen(frontier) - shaper->shaping->clock_error);
}

bool shaper_pending(const Shaper *shaper, Moment horizon, Piece *piece)
{
    if (shaper->chain.count == 0 && !shaper->is_open)
        return false;
    *piece = shaper->chain.count > 0
                 ? shaper->chain.items[0]
                 : (Piece){{shaper->opening.span, shaper->opening.id, 0, shaper->opening.serial}};
    TimeInterval *interval = &piece->interval;
    if (shaper->is_open) {
        piece->count++;
        interval->span.end_lo = horizon;
        interval->flags &= ~INTERVAL_ENDS_IN_INSTANT;
    }
    interval->span.end_hi = MOMENT_FUTURE;
    interval->flags |= INTERVAL_OPEN;
    return piece->count >= shaper->shaping->min_count && !span_is_instant(&interval->span);
}
