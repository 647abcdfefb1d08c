#include "core/flow/split.h"

#define AFTER_AN_INSTANT (UINT32_C(1) << 31)

static void add_draft(Steps *steps, const Piece *piece, bool is_pending)
{
    PUSH(steps->drafts) = (Draft){piece->interval, piece->count, is_pending};
    steps->has_pending = is_pending;
}

/* The last piece of the pending interval takes its new end. */
static void update_pending(Steps *steps, const Piece *piece, bool is_pending)
{
    Draft *draft = &LAST(steps->drafts);
    Moment start = draft->uncut.span.start_lo;
    const uint32_t serial = draft->uncut.serial;
    ASSERT(draft->is_pending && piece->interval.span.start_lo <= start);
    draft->uncut = piece->interval;
    draft->uncut.serial = serial;
    draft->uncut.span.start_lo = draft->uncut.span.start_hi = start;
    draft->merged = piece->count;
    draft->is_pending = steps->has_pending = is_pending;
}

/* Returns the first draft that a later cut can reach. */
static int cut_drafts(Steps *steps, int first, Tick at)
{
    const FlowCell *splitter = steps->cell->inputs[STEPS_SPLITTER];
    const int count = steps->drafts.count;
    const Moment moment = tick_moment(at);
    int reachable = count;
    for (int i = first; i < count; i++) {
        Draft *draft = &steps->drafts.items[i];
        Draft rest = {draft->uncut, draft->merged, draft->is_pending};
        if (draft->is_cut ||
            (at >= interval_finish(&draft->uncut) && !interval_lasts_forever(&draft->uncut)))
            continue;
        if (interval_start(&draft->uncut) >= at) {
            reachable = (int)min64(reachable, i);
            continue;
        }
        draft->uncut.span.end_lo = draft->uncut.span.end_hi = moment;
        draft->uncut.flags = (draft->uncut.flags & INTERVAL_DOUBTFUL) |
                             (tick_is_epsilon(at) ? INTERVAL_ENDS_IN_INSTANT : 0);
        draft->is_cut = true;
        draft->is_pending = false;
        /* A monitor knows an interval by its start and serial. */
        rest.uncut.serial ^= moment == rest.uncut.span.start_lo ? AFTER_AN_INSTANT : 0;
        rest.uncut.span.start_lo = rest.uncut.span.start_hi = moment;
        rest.uncut.span.end_lo = max64(rest.uncut.span.end_lo, moment_next(moment));
        if (!cell_is_after_log(splitter, &splitter->track.extent, at))
            PUSH(steps->drafts) = rest;
    }
    host_check_interrupts();
    return reachable;
}

void split_take_pieces(Steps *steps)
{
    Base *base = steps->base;
    const Extent *own = &steps->cell->inputs[STEPS_BASE]->track.extent;
    TrackReader *cuts = steps_have_splitter(steps) ? &steps->cell->readers[STEPS_SPLITTER] : NULL;
    const Tick frontier = cuts ? cuts->track->extent.frontier : TICK_FUTURE;
    Piece pending;
    bool is_pending = base->is_exact && !own->is_finished &&
                      shaper_pending(&base->shaper, tick_moment(own->frontier), &pending);
    const Tick horizon = is_pending ? interval_finish(&pending.interval) : tick_of(base->horizon);
    int taken = 0;
    int reachable = 0;

    if (steps->has_pending && base->pieces.count > 0)
        update_pending(steps, &base->pieces.items[taken++], false);
    else if (steps->has_pending) {
        ASSERT(is_pending);
        update_pending(steps, &pending, true);
        is_pending = false;
    }
    steps->swept = own->is_finished ? frontier : min64(frontier, horizon);
    for (;;) {
        const Piece *piece = taken < base->pieces.count ? &base->pieces.items[taken]
                             : is_pending               ? &pending
                                                        : NULL;
        const Tick cut = cuts && reader_peek(cuts) < steps->swept ? reader_peek(cuts) : TICK_FUTURE;
        const Tick start = piece ? interval_start(&piece->interval) : TICK_FUTURE;
        if (piece && start <= cut &&
            (!cuts || start < frontier || cuts->track->extent.is_finished)) {
            add_draft(steps, piece, piece == &pending);
            is_pending &= piece != &pending;
            taken += piece != &pending;
        } else if (cuts && cut != TICK_FUTURE) {
            reader_take_tick(cuts, cut);
            reachable = cut_drafts(steps, reachable, cut);
        } else
            break;
    }
    base->pieces.count -= taken;
    if (taken > 0)
        memmove(base->pieces.items, base->pieces.items + taken, sizeof(Piece) * base->pieces.count);
    steps->unseen_from = min64(steps->cuttable_from, min64(frontier, horizon));
}

bool split_view(const Steps *steps, const Draft *draft, TimeInterval *view)
{
    const Extent *cuts = &steps->cell->inputs[STEPS_SPLITTER]->track.extent;
    const bool lasts_forever = interval_lasts_forever(&draft->uncut);
    *view = draft->uncut;
    if (!steps_have_splitter(steps) || draft->is_cut)
        return !draft->is_pending;
    if (lasts_forever)
        view->span.end_lo =
            max64(view->span.end_lo,
                  tick_moment(cuts->is_finished ? tick_add(cuts->last, 1) : steps->swept));
    if (interval_finish(view) <= steps->swept && (!lasts_forever || steps->swept == TICK_FUTURE))
        return !draft->is_pending;

    if (span_is_instant(&view->span) && !interval_is_ongoing(view))
        return !draft->is_pending;
    /* A cut can come at any time from here on. */
    view->span.end_lo = max64(min64(view->span.end_lo, tick_moment(steps->swept)),
                              moment_next(view->span.start_lo));
    view->span.end_hi = MOMENT_FUTURE;
    view->flags = (view->flags & INTERVAL_DOUBTFUL) | INTERVAL_OPEN |
                  (interval_start(view) >= steps->swept ? INTERVAL_DOUBTFUL : 0);
    return cuts->is_finished;
}
