#include "core/flow/sources.h"

#include <math.h>

typedef struct SourceState {
    Base base;   /* first, for the steps */
    Tick expiry; /* from here on nothing is known */
    Tick sure_from;
    Tick last_unsure; /* of the rows that leave it open whether a process holds */
    /* The row that is in force. */
    Tick at;
    Id id;
    int64_t value;
} SourceState;

void source_start(FlowCell *cell)
{
    SourceState *state = cell->own = cell->own ? cell->own : NEW(SourceState);
    state->expiry = state->at = TICK_FUTURE;
    state->last_unsure = TICK_PAST;
    state->sure_from = cell->scope->cut == TICK_PAST || (cell->node->kind == FLOW_ROWS &&
                                                         !cell_process(cell)->shaping.readings)
                           ? cell->scope->cut
                           : TICK_FUTURE;
    if (cell->node->kind == FLOW_SIGNAL)
        return;
    base_start(&state->base, cell, cell->lane->ids);
    state->base.shaper.expects_more = !cell->scope->log_ends;
    state->base.shaper.present =
        cell->scope->log_ends ? MOMENT_PAST : moment_next(tick_moment(cell->scope->as_of));
    if (!state->base.shaping.readings)
        track_add(&cell->track, TICK_PAST, scalar_of_integer(0), false);
}

static inline void expire_before(FlowCell *cell, SourceState *state, Tick limit)
{
    if (state->expiry < limit) {
        track_change(&cell->track, state->expiry, SCALAR_NULL);
        state->expiry = TICK_FUTURE;
    }
}

static inline void add_value(FlowCell *cell, SourceState *state, const Row *row,
                             const Process *process)
{
    const ScalarKind kind = cell->node->values;
    const Tick at = tick_of(row->span.start_lo);
    const bool is_nan = kind == SCALAR_NUMBER && isnan(word_as_number(row->value));
    Track *track = &cell->track;
    int order = at != state->at ? 1 : id_compare(&cell->lane->ids, row->id, state->id);
    order = order ? order : cell_compare(cell, row->value, state->value);
    Tick expiry =
        min64(tick_add(at, process->shaping.max_silence),
              process->has_finish || !span_is_instant(&row->span) ? tick_of(row->span.end_hi)
                                                                  : TICK_FUTURE);
    if (cell->node->is_discrete)
        expiry = moment_add(at, 1);
    order = order ? order : compare64(expiry, state->expiry);

    expire_before(cell, state, at);
    Scalar in_force = track->latest;
    track_add(track, at, (Scalar){row->value, is_nan}, !is_nan);
    if (order < 0) {
        track_add(track, at, in_force, false);
        return;
    }
    state->expiry = expiry;
    state->at = at;
    state->id = row->id;
    state->value = row->value;
}

/* The track says only whether anything is known. Ties go as in tied_readings.h. */
static inline void add_reading(FlowCell *cell, SourceState *state, const Row *row,
                               const Shaping *shaping)
{
    const Tick at = tick_of(row->span.start_lo);
    const bool is_unknown = row->flags & ROW_UNKNOWN;
    const int order = at != state->at ? 1 : id_compare(&cell->lane->ids, row->id, state->id);
    if (order < 0 || (order == 0 && is_unknown))
        return;
    expire_before(cell, state, at);
    track_change(&cell->track, at, (Scalar){0, is_unknown});
    state->expiry = tick_add(at, shaping->max_silence);
    state->at = at;
    state->id = row->id;
}

static void refuse_row(const FlowCell *cell, const Row *row)
{
    if (row->span.start_lo == row->span.start_hi &&
        (row->span.end_lo == row->span.end_hi || span_is_ongoing(&row->span)))
        RAISE(
            FAULT_LIMIT,
            host_format("process \"%s\" has a time after the year 75000", cell_process(cell)->name),
            .hint = "Formulas and measures end there. Leave the row out with a filter.");
    RAISE(FAULT_UNSUPPORTED,
          host_format("process \"%s\" has a row with an uncertain time", cell_process(cell)->name),
          .detail = "Formulas, split_by and measures need exact times.",
          .hint = "Choose a bound, as in predrel.start_earliest(stamp).");
}

static inline void note_row(FlowCell *cell, const Row *row, bool is_reading, bool needs_exact)
{
    const Span *span = &row->span;
    Moment end = is_reading || !moment_is_finite(span->end_hi) ? span->start_lo : span->end_hi;
    bool is_uncertain =
        span->start_lo != span->start_hi ||
        (!is_reading && span->end_lo != span->end_hi && span->end_hi != MOMENT_FUTURE);
    if ((is_uncertain && needs_exact) || (end > LAST_MOMENT_WITH_TICK && end != MOMENT_FUTURE))
        refuse_row(cell, row);
    if (end != MOMENT_FUTURE)
        cell->track.extent.last = max64(cell->track.extent.last, tick_of(end));
}

/* The first row after the cut says what holds, but for hysteresis. So does a silence. */
static void look_for_certainty(const FlowCell *cell, SourceState *state, const Row *row)
{
    const Tick at = tick_of(row->span.start_lo);
    const bool releases = !(row->flags & ROW_HOLDS) &&
                          (!state->base.shaping.has_releases || (row->flags & ROW_RELEASES));
    if (at < cell->scope->cut || cell->scope->cut == TICK_PAST)
        return;
    if (cell->node->kind == FLOW_ROWS && state->base.needs_release && !releases)
        state->last_unsure = at;
    state->sure_from = state->last_unsure == at ? TICK_FUTURE : at;
}

static inline void take_row(FlowCell *cell, const Process *process, const Row *row)
{
    SourceState *state = cell->own;
    const Shaping *shaping = &process->shaping;
    const bool is_signal = cell->node->kind == FLOW_SIGNAL;
    note_row(cell, row, shaping->readings, is_signal || state->base.is_exact);
    if (tick_of(row->span.start_lo) <= state->sure_from)
        look_for_certainty(cell, state, row);
    if (is_signal)
        add_value(cell, state, row, process);
    else if (shaping->readings && cell->track.is_read)
        add_reading(cell, state, row, shaping);
}

void source_push_row(FlowCell *cell, const Row *row, Moment lasts_until)
{
    Shaper *shaper = &((SourceState *)cell->own)->base.shaper;
    take_row(cell, cell_process(cell), row);
    cell->track.extent.first = min64(cell->track.extent.first, tick_of(row->span.start_lo));
    if (cell->node->kind == FLOW_SIGNAL)
        return;
    shaper->present = lasts_until;
    shaper_push(shaper, row);
}

/* Whether the row has a tick, and can tell nothing about a cut. */
static inline bool is_ordinary_time(const SourceState *state, Moment time)
{
    return time != MOMENT_PAST && time <= LAST_MOMENT_WITH_TICK && 2 * time > state->sure_from;
}

/*
 * take_row for numbers that stay in force until the next, each at a time of its own. Returns the
 * first row from `index` on that is not such.
 */
static int take_plain_samples(FlowCell *cell, const RowFormat *format, const RowBlock *block,
                              int index)
{
    SourceState *state = cell->own;
    Track *track = &cell->track;
    const int first = index;
    Tick previous = state->at;
    RESERVE(track->entries, track->entries.count + block->count - index);
    TrackEntry *entry = track->entries.items + track->entries.count;
    Row row = {0};
    for (; index < block->count; index++) {
        const int64_t *words = block->words + (ptrdiff_t)index * format->width;
        if (words[1] != words[0] || !is_ordinary_time(state, words[0]) || 2 * words[0] == previous)
            break;
        row = row_unpack(format, false, words);
        previous = 2 * words[0];
        ASSERT(previous >= track->extent.frontier);
        const bool is_nan = isnan(word_as_number(row.value));
        *entry++ = (TrackEntry){previous, row.value, is_nan, !is_nan};
    }
    if (index == first)
        return index;
    track->entries.count += index - first;
    track->latest = (Scalar){row.value, entry[-1].is_null};
    track->extent.last = max64(track->extent.last, previous);
    state->at = previous;
    state->id = row.id;
    state->value = row.value;
    return index;
}

void source_push(FlowCell *cell, const RowFormat *format, const RowBlock *block)
{
    SourceState *state = cell->own;
    const Process *process = cell_process(cell);
    const Shaping *shaping = &process->shaping;
    const bool is_signal = cell->node->kind == FLOW_SIGNAL;
    const Moment last_start = block->words[(ptrdiff_t)(block->count - 1) * format->width];
    const bool is_plain = is_signal && !format->is_wide && cell->node->values == SCALAR_NUMBER &&
                          !process->has_finish && shaping->max_silence == UNBOUNDED &&
                          !cell->node->is_discrete;
    /* Of exact readings that only the shaper reads, the last says all that is noted here. */
    const bool needs_only_last = !is_signal && !format->is_wide && shaping->readings &&
                                 !cell->track.is_read && is_ordinary_time(state, block->words[0]) &&
                                 is_ordinary_time(state, last_start);
    for (int i = needs_only_last ? block->count - 1 : 0; i < block->count; i++) {
        if (is_plain && state->expiry == TICK_FUTURE &&
            (i = take_plain_samples(cell, format, block, i)) == block->count)
            break;
        Row row =
            row_unpack(format, shaping->readings, block->words + (ptrdiff_t)i * format->width);
        take_row(cell, process, &row);
    }
    if (is_signal)
        return;
    /* Another row of the last time may follow, and hold. */
    if (state->sure_from < tick_of(last_start) || !shaping->readings)
        base_be_sure(&state->base, state->sure_from);
    shaper_push_block(&state->base.shaper, format, block);
}

void source_advance(FlowCell *cell, Moment next, SourceOutlook outlook)
{
    SourceState *state = cell->own;
    Extent *extent = &cell->track.extent;
    const bool is_finished = outlook == SOURCE_FINISHED;
    Tick frontier = tick_of(next);
    expire_before(cell, state, frontier);
    extent->frontier = frontier;
    extent->is_finished = is_finished;
    if (is_finished)
        extent->stop = frontier;
    else if (outlook == SOURCE_HAS_ROW && frontier != TICK_FUTURE) {
        extent->first = min64(extent->first, frontier);
        extent->last = max64(extent->last, frontier);
    }
    Tick silent_from = tick_add(cell->scope->cut, cell_process(cell)->shaping.max_silence);
    if (extent->first > silent_from && frontier > silent_from)
        state->sure_from = min64(state->sure_from, silent_from);
    extent->sure_from = state->sure_from;
    if (cell->node->kind == FLOW_ROWS && (is_finished || frontier != TICK_FUTURE)) {
        base_be_sure(&state->base, state->sure_from);
        base_advance(&state->base, extent);
    }
}

/* Rows of one time are pushed together, so the one in force need not be kept. */
void source_code(ShapeCodec *shapes, FlowCell *cell)
{
    SourceState *state = cell->own;
    state->expiry = shape_code_time(shapes, state->expiry);
    if (cell->node->kind == FLOW_ROWS)
        base_code(shapes, &state->base);
}

void calendar_advance(FlowCell *cell, Tick from)
{
    const FlowScope *scope = cell->scope;
    const Tick limit = scope->log_ends ? TICK_FUTURE : tick_add(scope->as_of, 1);
    Extent *extent = &cell->track.extent;
    Tick at = cell->has_begun ? extent->frontier : from;
    if (tick_moment(at) == MOMENT_PAST)
        RAISE(FAULT_INVALID, "period() cannot count from -infinity",
              .hint = "Leave such rows out with a filter.");
    for (int i = 0; i < PERIODS_AT_ONCE && at < limit; i++) {
        Moment next;
        Moment start = scope->evaluator->find_period(cell->node->calendar, tick_moment(at), &next);
        track_change(&cell->track, cell->has_begun ? at : TICK_PAST, scalar_of_integer(start));
        cell->has_begun = true;
        at = tick_of(next);
    }
    extent->frontier = min64(at, limit);
    extent->is_finished = at >= limit;
}
