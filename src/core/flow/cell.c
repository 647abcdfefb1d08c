#include "core/flow/cell.h"

Extent cell_inputs_extent(const FlowCell *cell)
{
    Extent all = EXTENT_TIMELESS;
    for (int i = 0; i < cell->node->inputs.count; i++) {
        const FlowCell *input = cell->inputs[i];
        const Extent *extent = &input->track.extent;
        if (input->node->kind == FLOW_CALENDAR)
            continue;
        all.frontier = min64(all.frontier, extent->frontier);
        all.stop = min64(all.stop, extent->stop);
        all.last = max64(all.last, extent->last);
        all.sure_from = max64(all.sure_from, extent->sure_from);
        all.is_finished &= extent->is_finished;
        if (input->node->is_keyed == cell->node->is_keyed)
            all.first = min64(all.first, extent->first);
    }
    /* The true first row can be earlier. */
    if (cell->scope->cut != TICK_PAST &&
        (cell->node->kind != FLOW_STEPS ||
         cell->node->is_keyed != cell->inputs[STEPS_BASE]->node->is_keyed))
        all.sure_from = max64(all.sure_from, all.first);
    /* After the end of the log a calendar stands still, so nothing waits for it there. */
    for (int i = 0; i < cell->node->inputs.count; i++) {
        const Extent *extent = &cell->inputs[i]->track.extent;
        if (cell->inputs[i]->node->kind == FLOW_CALENDAR &&
            !(all.is_finished && cell_is_after_log(cell, &all, extent->frontier))) {
            all.frontier = min64(all.frontier, extent->frontier);
            all.is_finished &= extent->is_finished;
        }
    }
    return all;
}

Tick cell_next_entry(const FlowCell *cell)
{
    Tick next = TICK_FUTURE;
    for (int i = 0; i < cell->node->inputs.count; i++)
        if (cell->node->inputs.items[i].use != USE_EXTENT)
            next = min64(next, reader_peek(&cell->readers[i]));
    return next;
}

InputNews cell_take_tick(FlowCell *cell, Tick at)
{
    InputNews news = {false, false};
    for (int i = 0; i < cell->node->inputs.count; i++) {
        const Use use = cell->node->inputs.items[i].use;
        TrackReader *reader = &cell->readers[i];
        const Scalar before = reader->value;
        if (use == USE_EXTENT)
            continue;
        while (reader_peek(reader) == at) {
            const TrackEntry *entry = reader_take(reader);
            news.is_sampled |= entry->is_sample && (use == USE_SAMPLES || use == USE_CLOCK);
            news.has_jumped |= entry->is_jump && use != USE_CLOCK;
        }
        if (use != USE_CLOCK && !reader->track->has_slopes)
            news.has_jumped |= before.is_null != reader->value.is_null ||
                               (!before.is_null && before.word != reader->value.word);
    }
    return news;
}

const Process *cell_process(const FlowCell *cell)
{
    static const Process in_place = {.name = "", .shaping = {SHAPING_DEFAULT_FIELDS}};
    return cell->node->process < 0
               ? &in_place
               : &cell->scope->plan->pattern->processes.items[cell->node->process];
}

void base_start(Base *base, const FlowCell *cell, IdOrder ids)
{
    base->shaping = cell_process(cell)->shaping;
    base->shaping.clock_error = 0;
    shaper_start(&base->shaper, &base->shaping, ids, NULL);
    base->shaper.pieces = &base->pieces;
    base->pieces.count = 0;
    base->horizon = MOMENT_PAST;
    base->needs_release = base->shaping.has_releases;
    base->sure_from = cell_first_certainty(cell);
}

void base_be_sure(Base *base, Tick from)
{
    if (base->sure_from == TICK_FUTURE && base->shaper.doubted_until == MOMENT_FUTURE)
        base->shaper.doubted_until =
            base->shaper.chain.count > 0
                ? max64(tick_moment(from), base->shaper.chain.items[0].interval.span.end_hi)
                : tick_moment(from);
}

/* What was open or merging at the cut may take in the pieces that follow it. */
static void settle_doubt(Base *base)
{
    Moment until = moment_add(base->shaper.doubted_until, max64(0, base->shaping.merge_gap));
    if (base->sure_from == TICK_FUTURE &&
        (base->shaping.merge_gap == NO_MERGING || base->horizon > until))
        base->sure_from = tick_add(tick_of(until), 1);
}

void base_advance(Base *base, const Extent *extent)
{
    Moment frontier = tick_moment(extent->frontier);
    if (!extent->is_finished) {
        shaper_settle(&base->shaper, frontier);
        base->horizon = shaper_frontier(&base->shaper, frontier);
        settle_doubt(base);
        return;
    }
    base->shaper.expects_more = frontier != MOMENT_FUTURE;
    base->shaper.present = base->shaper.expects_more ? frontier : MOMENT_PAST;
    Moment horizon = shaper_finish(&base->shaper);
    base->horizon = base->shaper.expects_more ? horizon : MOMENT_FUTURE;
    settle_doubt(base);
}

void base_code(ShapeCodec *shapes, Base *base)
{
    shape_code_shaper(shapes, &base->shaper);
    CODEC_VECTOR(shapes->codec, base->pieces);
    FOR_EACH (piece, base->pieces) {
        shape_code_interval(shapes, &piece->interval);
        piece->count = codec_signed(shapes->codec, piece->count);
    }
}

void reader_code(ShapeCodec *shapes, const FlowCell *input, TrackReader *reader)
{
    const Track *track = reader->track;
    const int64_t unread = codec_signed(
        shapes->codec, reader->next == INT64_MAX ? -1 : track_end(track) - reader->next);
    codec_require(unread <= track_end(track) - track_first_needed(track));
    reader->next = unread < 0 ? INT64_MAX : track_end(track) - unread;
    reader->value = shape_code_scalar(shapes, cell_kind(input), reader->value);
}
