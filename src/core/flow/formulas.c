#include "core/flow/formulas.h"

#include "core/flow/leaps.h"

#include <math.h>

typedef struct FormulaState {
    Base base; /* first, for the steps; only of a predicate */
    Scalar *leaves;
    Tick judged;        /* the last tick */
    bool is_failing[2]; /* the formula, and its releases */
    int stride;         /* See predicate_leap. */
} FormulaState;

void formula_start(FlowCell *cell)
{
    if (!cell->own) {
        cell->own = NEW(FormulaState);
        ((FormulaState *)cell->own)->leaves = NEW_ARRAY(Scalar, cell->node->inputs.count);
    }
    memset(((FormulaState *)cell->own)->is_failing, 0, sizeof(((FormulaState *)0)->is_failing));
    if (cell->node->kind == FLOW_PREDICATE)
        base_start(cell->own, cell, (IdOrder){0});
}

static inline Scalar leaf_of(Use use, Scalar value)
{
    return use == USE_TRUTH    ? (Scalar){value.word > 0, value.is_null}
           : use == USE_ACTIVE ? scalar_of_integer(value.is_null ? 0 : value.word)
                               : value;
}

static inline Scalar evaluate(const FlowCell *cell, const Expression *expression, Tick at,
                              bool is_tolerant)
{
    FormulaState *state = cell->own;
    Evaluator *evaluator = cell->scope->evaluator;
    ASSERT(expression);
    bool *is_failing = &state->is_failing[expression == cell->node->releases];
    const int64_t failures = evaluator->failures;
    evaluator->is_hushed = *is_failing;
    Scalar value =
        expression_evaluate(expression, evaluator, state->leaves, tick_moment(at), is_tolerant);
    *is_failing = evaluator->failures > failures && !is_tolerant;
    evaluator->is_hushed = false;
    value.is_null |= expression->kind == SCALAR_NUMBER && isnan(word_as_number(value.word));
    return value;
}

static void judge_signal(FlowCell *cell, const Extent *extent, Tick at, bool is_sampled)
{
    const FlowNode *node = cell->node;
    Track *track = &cell->track;
    if (at < extent->first && node->kind != FLOW_SPLITTER)
        return;
    Scalar value = evaluate(cell, node->expression, at, extent_is_tolerant(extent, at));
    bool differs = value.is_null != track->latest.is_null ||
                   (!value.is_null && cell_compare(cell, value.word, track->latest.word) != 0);
    if (differs || (is_sampled && !value.is_null && node->kind != FLOW_SPLITTER))
        track_add(track, at, value, !value.is_null);
}

/* Before the first row, all that counts is whether the formula is NULL. */
static inline void judge_predicate(FlowCell *cell, const Extent *extent, Tick at)
{
    const FlowNode *node = cell->node;
    Shaper *shaper = &((Base *)cell->own)->shaper;
    if (at < extent->first && !cell->track.is_read)
        return;
    Scalar holds = evaluate(cell, node->expression, at, extent_is_tolerant(extent, at));
    if (cell->track.is_read)
        track_change(&cell->track, at, (Scalar){0, holds.is_null});
    if (at < extent->first)
        return;

    Scalar releases = node->releases
                          ? evaluate(cell, node->releases, at, extent_is_tolerant(extent, at))
                          : scalar_of_integer(!scalar_is_true(holds));
    const bool ends = scalar_is_true(releases) || (releases.is_null && holds.is_null);
    if (ends && at >= extent->sure_from)
        base_be_sure(cell->own, at);
    if (shaper->is_open && ends)
        shaper_close(shaper, tick_moment(at), tick_moment(at),
                     tick_is_epsilon(at) ? INTERVAL_ENDS_IN_INSTANT : 0);
    else if (!shaper->is_open && scalar_is_true(holds) && !scalar_is_true(releases) &&
             !cell_is_after_log(cell, extent, at))
        shaper_open(shaper, tick_moment(at));
}

static void map_samples(FlowCell *cell, const Extent *extent)
{
    const FormulaState *state = cell->own;
    TrackReader *reader = &cell->readers[0];
    while (reader_peek(reader) < extent->frontier) {
        const TrackEntry *entry = reader_take(reader);
        state->leaves[0] = reader->value;
        Scalar value = evaluate(cell, cell->node->expression, entry->at,
                                extent_is_tolerant(extent, entry->at));
        track_add(&cell->track, entry->at, value, entry->is_sample && !value.is_null);
    }
}

/* One number against a constant. */
static bool is_threshold(const FlowNode *node)
{
    if (node->kind != FLOW_PREDICATE || node->releases || node->inputs.count != 1 ||
        node->expression->program.count != 3)
        return false;
    const Instruction *steps = node->expression->program.items;
    const Use use = node->inputs.items[0].use;
    return steps[0].operation == PUSH_NUMBER && steps[1].operation == PUSH_CONSTANT &&
           steps[2].operation == COMPARE && (use == USE_VALUE || use == USE_SAMPLES);
}

/* 0 below the limit, 1 at it, 2 above it; -1 for what the program would not just compare. */
static inline int side_of(Scalar value, double limit)
{
    const double number = word_as_number(value.word);
    return value.is_null || !isfinite(number) ? -1 : (number >= limit) + (number > limit);
}

/* After a threshold is judged, to judge values on the same side of it would change nothing. */
static void skip_same_side(const FlowCell *cell, Tick frontier)
{
    TrackReader *reader = &cell->readers[0];
    const Track *track = reader->track;
    const double limit = cell->node->expression->program.items[1].constant;
    const int side = side_of(reader->value, limit);
    const TrackEntry *first = track->entries.items + (reader->next - track->dropped);
    const TrackEntry *end = track->entries.items + track->entries.count;
    const TrackEntry *entry = first;
    while (side >= 0 && entry < end && entry->at < frontier &&
           side_of((Scalar){entry->word, entry->is_null}, limit) == side)
        entry++;
    if (entry == first)
        return;
    reader->next += entry - first - 1;
    reader_take(reader);
}

static void judge_changes(FlowCell *cell, const Extent *extent)
{
    FormulaState *state = cell->own;
    const FlowInput *inputs = cell->node->inputs.items;
    const int count = cell->node->inputs.count;
    const bool can_skip = is_threshold(cell->node);
    const int leaping = leaping_input(cell);
    Tick next = !cell->has_begun ? TICK_PAST : TICK_FUTURE;
    for (int i = 0; i < count; i++)
        if (inputs[i].use != USE_EXTENT)
            next = min64(next, reader_peek(&cell->readers[i]));

    for (;;) {
        const Tick at =
            cell->has_begun && extent->first > state->judged ? min64(next, extent->first) : next;
        bool is_sampled = false;
        if (at >= extent->frontier)
            return;
        next = TICK_FUTURE;
        for (int i = 0; i < count; i++) {
            TrackReader *reader = &cell->readers[i];
            if (inputs[i].use == USE_EXTENT)
                continue;
            is_sampled |= reader_take_tick(reader, at) && inputs[i].use == USE_SAMPLES;
            next = min64(next, reader_peek(reader));
            if (!cell_is_after_log(cell, extent, at) ||
                cell->inputs[i]->node->kind != FLOW_CALENDAR)
                state->leaves[i] = leaf_of(inputs[i].use, reader->value);
        }
        if (cell->node->kind == FLOW_PREDICATE)
            judge_predicate(cell, extent, at);
        else
            judge_signal(cell, extent, at, is_sampled);
        cell->has_begun = true;
        state->judged = at;
        if (leaping >= 0) {
            /* The formula must still be judged at its first row. */
            predicate_leap(cell, leaping,
                           at < extent->first ? min64(extent->first, extent->frontier)
                                              : extent->frontier,
                           &state->stride);
            next = cell_next_entry(cell);
        } else if (can_skip && !extent_is_tolerant(extent, at)) {
            skip_same_side(cell, extent->frontier);
            next = reader_peek(&cell->readers[0]);
        }
    }
}

void formula_run(FlowCell *cell)
{
    const Extent extent = cell_extent_within_log(cell);
    if (cell->node->kind == FLOW_PREDICATE && !cell->node->releases)
        base_be_sure(cell->own, extent.sure_from);
    if (cell->node->maps_samples)
        map_samples(cell, &extent);
    else
        judge_changes(cell, &extent);
    cell->track.extent = extent;
    /* Whether it changes there depends on what came before. */
    cell->track.extent.sure_from = tick_add(extent.sure_from, 1);
    if (cell->node->kind != FLOW_PREDICATE)
        return;

    Base *base = cell->own;
    if (extent.is_finished && base->shaper.is_open)
        shaper_close(
            &base->shaper,
            tick_moment(min64(extent.frontier,
                              cell->scope->log_ends ? tick_add(extent.last, 1) : TICK_FUTURE)),
            MOMENT_FUTURE, extent.frontier == TICK_FUTURE ? 0 : INTERVAL_OPEN);
    base_advance(base, &extent);
}

void constant_run(FlowCell *cell)
{
    if (!cell->has_begun) {
        Scalar value = expression_evaluate(cell->node->expression, cell->scope->evaluator, NULL,
                                           MOMENT_PAST, false);
        value.is_null |= cell->node->values == SCALAR_NUMBER && isnan(word_as_number(value.word));
        track_change(&cell->track, TICK_PAST, value);
    }
    cell->has_begun = true;
    cell->track.extent = EXTENT_TIMELESS;
}

void formula_code(ShapeCodec *shapes, FlowCell *cell)
{
    FormulaState *state = cell->own;
    for (int i = 0; i < LENGTH_OF(state->is_failing); i++)
        state->is_failing[i] = codec_flag(shapes->codec, state->is_failing[i]);
    /* All that matters is whether it has been judged at its first row. */
    const Tick first = cell->track.extent.first;
    const bool is_past_first = codec_flag(shapes->codec, cell->has_begun && state->judged >= first);
    if (!shapes->codec->output)
        state->judged = is_past_first ? first : TICK_PAST;
    if (cell->node->kind == FLOW_PREDICATE)
        base_code(shapes, &state->base);
}
