#include "core/live/purged_past.h"

#include "core/window/scan_bounds.h"

static bool is_purged(const PurgedPast *past, int process, const Span *span, Duration error)
{
    return moment_add(span->start_hi, -error) < past->before[process];
}

static Span without_error(Span span, Duration error)
{
    return (Span){moment_add(span.start_lo, error), moment_add(span.start_hi, -error),
                  moment_add(span.end_lo, error), moment_add(span.end_hi, -error)};
}

/* The stream goes on as if it had read `opening`, and then the last reading before `next`. */
static void reopen(ReorderBuffer *stream, Row opening, Moment before_opening, Moment next)
{
    Shaper *shaper = &stream->shaper;
    Moment previous = max64(opening.span.start_lo, moment_previous(next));
    opening.serial = stream->next_serial++;
    shaper->is_open = shaper->has_previous = true;
    shaper->opening = opening;
    shaper->before_opening = before_opening;
    shaper->previous = span_exact(previous, previous);
}

static bool is_open_again(const Shaper *shaper, const Span *bare)
{
    FOR_EACH (piece, shaper->chain)
        if (piece->interval.span.start_hi == bare->start_hi)
            return true;
    return shaper->is_open && shaper->opening.span.start_hi == bare->start_hi;
}

bool purged_past_recall(const PurgedPast *past, LiveDriver *driver, int process,
                        TimeInterval interval)
{
    ReorderBuffer *stream = &driver->streams[process];
    Shaper *shaper = &stream->shaper;
    const Shaping *shaping = shaper->shaping;
    Moment before = past->before[process];
    Span bare = without_error(interval.span, shaping->clock_error);
    Moment before_opening = bare.start_lo;
    host_check_interrupts();
    if (!is_purged(past, process, &bare, 0) || is_open_again(shaper, &bare))
        return false;

    interval.serial = stream->next_serial++;
    bare.start_lo = shaping->sampled ? bare.start_hi : bare.start_lo;
    if (stands_alone(shaping) || moment_add(bare.end_hi, max64(0, shaping->merge_gap)) < before)
        PUSH(*shaper->output) = interval;
    else if (shaping->merge_gap != NO_MERGING) {
        /* The members that are still there merge into it again. */
        Moment sampled_end = bare.end_lo;
        bare.end_lo = shaping->sampled ? bare.end_hi : bare.end_lo;
        interval.span = bare;
        interval.unusable = interval.flags = 0;
        PUSH(shaper->chain) = (Piece){interval,           bare,
                                      before_opening,     sampled_end,
                                      shaping->min_count, !span_is_instant(&bare),
                                      MOMENT_PAST};
    } else {
        /* If a silence ended it, its last reading may be gone too. */
        Moment next = shaping->max_silence == UNBOUNDED
                          ? before
                          : min64(before, moment_add(bare.end_hi, 1 - shaping->max_silence));
        reopen(stream,
               (Row){{bare.start_lo, bare.start_hi, bare.start_lo, bare.start_hi},
                     interval.id,
                     0,
                     ROW_HOLDS},
               before_opening, next);
    }
    return true;
}

static bool recall_stream(const PurgedPast *past, LiveDriver *driver, const LiveDriver *old,
                          int process, Moment now)
{
    const ReorderBuffer *was = &old->streams[process];
    ReorderBuffer *stream = &driver->streams[process];
    Moment before = past->before[process];
    bool recalled = false;
    FOR_EACH (interval, old->detector->lanes[process].intervals)
        recalled |= purged_past_recall(past, driver, process, *interval);
    FOR_EACH (piece, was->shaper.chain) {
        if (!is_purged(past, process, &piece->interval.span, 0))
            continue;
        Piece *copy = &PUSH(stream->shaper.chain);
        *copy = *piece;
        copy->interval.serial = stream->next_serial++;
        copy->counted_until = was->shaper.is_open      ? was->shaper.opening.span.start_lo
                              : was->waiting.count > 0 ? was->waiting.items[0].span.start_lo
                                                       : moment_next(was->newest);
        recalled = true;
    }
    if (was->shaper.is_open && is_purged(past, process, &was->shaper.opening.span, 0)) {
        reopen(stream, was->shaper.opening, was->shaper.before_opening,
               min64(before, moment_next(was->shaper.previous.start_lo)));
        recalled = true;
    }
    /* An ongoing row that was deleted can never get its finish. */
    FOR_EACH (row, was->waiting) {
        if (is_purged(past, process, &row->span, 0) && !span_is_ongoing(&row->span)) {
            reorder_add(stream, row);
            recalled = true;
        }
    }
    /* Without its horizon, what the stream has settled would be settled again. */
    if (was->newest < min64(before, now))
        stream->newest = max64(stream->newest, was->newest);
    return recalled;
}

/* The state's copy of an interval can be marked as spent, so one from a solution is preferred. */
static void drop_repeats(Lane *lane, uint32_t first_from_state)
{
    int kept = 0;
    lane_sort(lane, true);
    FOR_EACH (interval, lane->intervals) {
        const TimeInterval *last = kept > 0 ? &lane->intervals.items[kept - 1] : NULL;
        if (!last || last->serial >= first_from_state ||
            span_compare(&last->span, &interval->span) != 0 ||
            id_compare(&lane->ids, last->id, interval->id) != 0)
            lane->intervals.items[kept++] = *interval;
    }
    lane->intervals.count = lane->sorted_count = kept;
}

bool purged_past_recall_state(const PurgedPast *past, LiveDriver *driver, const LiveDriver *old,
                              Moment now)
{
    bool recalled = false;
    for (int process = 0; process < driver->pattern->processes.count; process++) {
        uint32_t first_from_state = driver->streams[process].next_serial;
        recalled |=
            recall_stream(past, driver, old, process, now) && !(driver->shared & SLOT_BIT(process));
        drop_repeats(&driver->detector->lanes[process], first_from_state);
    }
    return recalled;
}

/* Up to there, the predicate may have held since a reading that is gone. */
static Moment first_release(const Shaping *shaping, RowReader *rows, int process)
{
    rows->rewind(rows, process);
    for (RowBlock block = {0}; !block.is_last;) {
        host_check_interrupts();
        block = rows->read(rows, process);
        for (int i = 0; i < block.count; i++) {
            Row row =
                row_unpack(&rows->format, true, block.words + (ptrdiff_t)i * rows->format.width);
            if (!(row.flags & ROW_HOLDS) && (!shaping->has_releases || (row.flags & ROW_RELEASES)))
                return row.span.start_lo;
        }
    }
    return MOMENT_FUTURE;
}

void purged_past_survey(PurgedPast *past, const Pattern *pattern, RowReader *rows,
                        SlotSet with_rows)
{
    FOR_SLOTS (process, past->purged) {
        const Shaping *shaping = &pattern->processes.items[process].shaping;
        Moment sure = past->before[process];
        if (shaping->readings && (with_rows & SLOT_BIT(process)))
            sure =
                min64(first_release(shaping, rows, (int)process),
                      shaping->max_silence == UNBOUNDED ? MOMENT_FUTURE
                                                        : moment_add(sure, shaping->max_silence));
        past->sure_from[process] = moment_add(sure, shaping->merge_gap + 1 + shaping->clock_error);
    }
}

bool purged_past_doubts(const PurgedPast *past, const PatternPlan *plan, const Solution *solution,
                        SlotSet unseen)
{
    const Pattern *pattern = plan->pattern;
    Span span = solution_span(solution, plan->slot_count);
    if (span.end_hi >= past->settled)
        return false;
    FOR_SLOTS (process, past->purged & plan->witnesses) {
        Duration look_back = plan_witness_look_back(plan);
        if (look_back == UNBOUNDED ||
            moment_add(span.start_lo, -look_back) < past->sure_from[process])
            return true;
    }
    for (int slot = 0; slot < plan->slot_count && past->doubts_remnants; slot++) {
        int process = pattern->process_of[slot];
        const Shaping *shaping = &pattern->processes.items[process].shaping;
        const TimeInterval *interval = solution->slots[slot];
        if (interval && !(unseen & SLOT_BIT(slot)) && (past->purged & SLOT_BIT(process)) &&
            !stands_alone(shaping) &&
            !is_purged(past, process, &interval->span, shaping->clock_error) &&
            interval->span.start_hi < past->sure_from[process])
            return true;
    }
    return false;
}
