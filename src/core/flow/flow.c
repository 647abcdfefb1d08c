#include "core/flow/flow.h"

#include "core/flow/cell_types.h"
#include "core/flow/sources.h"
#include "core/flow/windows.h"

static void check_as_of(Moment as_of)
{
    if (as_of >= LAST_MOMENT_WITH_TICK)
        RAISE(FAULT_LIMIT, "as_of is after the year 75000",
              .hint = "Formulas and measures end there.");
}

void flow_set_end(Flow *flow, Moment as_of, bool is_current)
{
    if (as_of != MOMENT_FUTURE)
        check_as_of(as_of);
    flow->scope.log_ends = as_of == MOMENT_FUTURE;
    flow->scope.as_of = tick_of(as_of);
    flow->scope.is_current = is_current;
}

Flow *flow_new(const FlowPlan *plan, Evaluator *evaluator, RowReader *reader, Lane *lanes)
{
    Flow *flow = NEW(Flow);
    *flow = (Flow){{plan, evaluator, .cut = TICK_PAST},
                   reader,
                   lanes,
                   NEW_ARRAY(FlowCell, plan->nodes.count),
                   .inlets = NEW_ARRAY(Inlet, plan->pattern->processes.count),
                   .rows_at_once = ROWS_AT_ONCE,
                   .max_periods = INT64_MAX};
    FOR_EACH (node, plan->nodes) {
        FlowCell *cell = &flow->cells[node - plan->nodes.items];
        *cell = (FlowCell){&flow->scope, node, .inputs = NEW_ARRAY(FlowCell *, node->inputs.count),
                           .readers = NEW_ARRAY(TrackReader, node->inputs.count),
                           .lane = node->process < 0 ? NULL : &lanes[node->process]};
        for (int i = 0; i < node->inputs.count; i++)
            cell->inputs[i] = &flow->cells[node->inputs.items[i].node];
    }
    return flow;
}

static bool needs_only_a_shaper(const FlowCell *steps)
{
    const Shaping *shaping = &cell_process(steps)->shaping;
    return steps->inputs[STEPS_BASE]->node->kind == FLOW_ROWS &&
           steps->inputs[STEPS_SPLITTER] == steps->inputs[STEPS_BASE] &&
           steps->node->inputs.count == STEPS_AGGREGATES && !steps->node->expression &&
           !cell_process(steps)->is_signal && !shaping_needs_flow(shaping);
}

static void choose_cells(Flow *flow, SlotSet processes, SlotSet watched)
{
    const FlowPlan *plan = flow->scope.plan;
    const CellChoice choice = {processes, watched, flow->scope.cut != TICK_PAST};
    const bool only_gathers = !processes && !watched;
    if (flow->active.count > 0 && choice.processes == flow->choice.processes &&
        choice.watched == flow->choice.watched && choice.has_cut == flow->choice.has_cut)
        return;
    flow->choice = choice;

    bool is_needed[MAX_FLOW_NODES] = {false};
    for (int index = 0; index < plan->nodes.count; index++) {
        flow->cells[index].track.is_read = false;
        is_needed[index] = only_gathers && plan->nodes.items[index].kind == FLOW_GROUP;
    }
    FOR_SLOTS (process, processes)
        is_needed[plan->steps_of[process]] =
            choice.has_cut || !needs_only_a_shaper(&flow->cells[plan->steps_of[process]]);
    FOR_SLOTS (process, watched)
        is_needed[plan->state_of[process]] = flow->cells[plan->state_of[process]].track.is_read =
            true;
    flow_plan_close(plan, is_needed);

    for (int index = plan->nodes.count - 1; index >= 0; index--) {
        const FlowCell *cell = &flow->cells[index];
        for (int i = 0; i < cell->node->inputs.count && is_needed[index]; i++)
            cell->inputs[i]->track.is_read |=
                cell->node->inputs.items[i].use != USE_EXTENT &&
                (cell->node->kind != FLOW_STEPS || i != STEPS_BASE || cell->track.is_read);
    }
    flow->active.count = 0;
    for (int index = 0; index < plan->nodes.count; index++)
        if (is_needed[index])
            PUSH(flow->active) = &flow->cells[index];
}

static void start_cell(Flow *flow, FlowCell *cell, SlotSet processes)
{
    const FlowNode *node = cell->node;
    cell->track =
        (Track){cell->track.entries, .latest = SCALAR_NULL, EXTENT_UNKNOWN,    cell->track.is_read,
                node->has_slope,     cell->track.motions,   cell->track.lender};
    cell->track.entries.count = cell->track.motions.count = 0;
    cell->has_begun = false;
    for (int i = 0; i < node->inputs.count; i++)
        cell->readers[i] = (TrackReader){&cell->inputs[i]->track, 0, SCALAR_NULL};

    cell->fills_lane = cell->lane && (processes & SLOT_BIT(node->process));
    if (cell_type(cell)->start)
        cell_type(cell)->start(cell);
    if (cell_type(cell)->reads_rows)
        PUSH(flow->inlets[node->process].cells) = cell;
}

/* False after the last row. */
static bool has_row(Flow *flow, int process)
{
    RowBlock *block = &flow->inlets[process].block;
    if (block->count == 0 && !block->is_last)
        *block = flow->reader->read(flow->reader, process);
    return block->count > 0;
}

static void announce_next_row(Flow *flow, int process)
{
    const Inlet *inlet = &flow->inlets[process];
    const bool is_finished = !has_row(flow, process);
    const Moment next = !is_finished           ? inlet->block.words[0]
                        : flow->scope.log_ends ? MOMENT_FUTURE
                                               : moment_next(tick_moment(flow->scope.as_of));
    FOR_EACH (cell, inlet->cells)
        source_advance(*cell, next, is_finished ? SOURCE_FINISHED : SOURCE_HAS_ROW);
}

static void add_reach(Flow *flow, const FlowCell *cell)
{
    const Shaping *shaping = &cell_process(cell)->shaping;
    if (cell_type(cell)->delays)
        flow->lead = min64(DURATION_MAX, flow->lead + cell->node->distance);
    if (cell->node->kind != FLOW_STEPS)
        return;
    flow->lead = min64(DURATION_MAX, flow->lead + shaping_lead(shaping));
    flow->delay = min64(DURATION_MAX, flow->delay + shaping_delay(shaping));
}

SlotSet flow_start(Flow *flow, SlotSet processes, SlotSet watched)
{
    SlotSet filled = 0;
    flow->sources = 0;
    flow->lead = flow->delay = 0;
    choose_cells(flow, processes, watched);
    for (int process = 0; process < flow->scope.plan->pattern->processes.count; process++)
        flow->inlets[process].cells.count = 0;
    FOR_EACH (each, flow->active) {
        const FlowNode *node = (*each)->node;
        start_cell(flow, *each, processes);
        if (node->kind == FLOW_STEPS && node->process >= 0)
            filled |= processes & SLOT_BIT(node->process);
        if (cell_type(*each)->reads_rows)
            flow->sources |= SLOT_BIT(node->process);
        add_reach(flow, *each);
    }

    flow->earliest = TICK_FUTURE;
    FOR_SLOTS (process, flow->reader ? flow->sources : 0) {
        flow->reader->rewind(flow->reader, (int)process);
        flow->inlets[process].block = (RowBlock){0};
        announce_next_row(flow, (int)process);
        flow->earliest =
            min64(flow->earliest,
                  tick_add(flow->inlets[process].cells.items[0]->track.extent.first, -flow->lead));
    }
    return filled;
}

static void read_rows(Flow *flow, int process)
{
    const RowFormat *format = &flow->reader->format;
    Inlet *inlet = &flow->inlets[process];
    RowBlock *block = &inlet->block;
    Moment last = block->words[(min64(flow->rows_at_once, block->count) - 1) * format->width];
    for (int wanted = flow->rows_at_once; has_row(flow, process) && block->words[0] <= last;
         wanted = 1) {
        RowBlock part = {block->words, (int)min64(wanted, block->count)};
        while (part.count < block->count &&
               block->words[(ptrdiff_t)part.count * format->width] == last)
            part.count++;
        FOR_EACH (cell, inlet->cells)
            source_push(*cell, format, &part);
        block->words += (ptrdiff_t)part.count * format->width;
        block->count -= part.count;
        host_check_interrupts();
    }
    announce_next_row(flow, process);
}

/* A line that waits for its next sample has its source read ahead, so that no other track piles up.
 */
static void feed_laggard(Flow *flow)
{
    FlowCell *laggard = NULL;
    Tick least = TICK_FUTURE;
    FOR_EACH (each, flow->active) {
        FlowCell *source = *each;
        while (source->node->kind == FLOW_LINE ||
               ((*each)->node->kind == FLOW_LINE && source->node->kind == FLOW_RISE))
            source = source->inputs[0];
        if (cell_type(source)->run || source->track.extent.is_finished ||
            (laggard && (*each)->track.extent.frontier >= least))
            continue;
        laggard = source;
        least = (*each)->track.extent.frontier;
    }
    if (laggard && laggard->node->kind == FLOW_CALENDAR)
        calendar_advance(laggard, flow->earliest);
    else if (laggard)
        read_rows(flow, laggard->node->process);
}

static void run_cell(FlowCell *cell)
{
    const FlowNode *node = cell->node;
    Extent *extent = &cell->track.extent;
    for (int i = 0; i < node->inputs.count && cell->scope->attributes; i++)
        if (cell->inputs[i]->node->kind == FLOW_ATTRIBUTE)
            cell->readers[i].value = cell->scope->attributes[cell->inputs[i]->node->process];
    cell_type(cell)->run(cell);
    if (extent->is_finished)
        extent->stop = extent->frontier;

    for (int i = 0; i < node->inputs.count && !extent->is_finished; i++) {
        TrackReader *reader = &cell->readers[i];
        if (node->kind != FLOW_STEPS && extent->frontier >= extent->stop)
            reader->next = INT64_MAX;
        if (node->inputs.items[i].use != USE_EXTENT)
            reader_keep_place(reader);
    }
}

static void drop_read_entries(Track *track)
{
    const int unneeded = (int)(track_first_needed(track) - track->dropped);
    if (track->lender) {
        track->entries.items += unneeded;
        track->entries.capacity = track->entries.count -= unneeded;
        track->dropped += unneeded;
    } else if (unneeded > 0 && unneeded >= track->entries.count / 2) {
        track->entries.count -= unneeded;
        track->dropped += unneeded;
        memmove(track->entries.items, track->entries.items + unneeded,
                sizeof(TrackEntry) * track->entries.count);
        if (track->has_slopes) {
            track->motions.count -= unneeded;
            memmove(track->motions.items, track->motions.items + unneeded,
                    sizeof(Motion) * track->motions.count);
        }
    }
    track->keep_from = INT64_MAX;
}

static void run_cells(Flow *flow)
{
    host_check_interrupts();
    FOR_EACH (cell, flow->active)
        if (cell_type(*cell)->run && !(*cell)->track.extent.is_finished)
            run_cell(*cell);
}

void flow_step(Flow *flow)
{
    FOR_EACH (cell, flow->active)
        drop_read_entries(&(*cell)->track);
    feed_laggard(flow);
    run_cells(flow);
}

void flow_push(Flow *flow, int process, const Row *row, Moment lasts_until)
{
    FOR_EACH (cell, flow->inlets[process].cells)
        source_push_row(*cell, row, lasts_until);
}

/* It can begin once no source can have an earlier row. Returns whether it has further to go. */
static bool move_calendar(const Flow *flow, FlowCell *calendar, Tick limit, bool finishes)
{
    Extent *extent = &calendar->track.extent;
    Tick from = tick_add(limit, -1);
    bool knows_start = true;
    FOR_SLOTS (process, flow->sources) {
        const Extent *source = &flow->inlets[process].cells.items[0]->track.extent;
        knows_start &= source->frontier != TICK_PAST;
        from = min64(from, min64(source->first, source->frontier));
    }
    const bool can_move = calendar->has_begun || knows_start;
    if (can_move && extent->frontier < limit)
        calendar_advance(calendar, tick_add(from, -flow->lead));
    const bool has_more = can_move && extent->frontier < limit;
    extent->is_finished = finishes && !has_more;
    return has_more;
}

void flow_run(Flow *flow, const Moment *frontiers, Moment pace, bool finishes)
{
    Moment present = MOMENT_PAST;
    FOR_SLOTS (process, flow->sources)
        present = max64(present, frontiers[process]);
    check_as_of(moment_previous(present));
    flow->scope.as_of = tick_of(moment_previous(present));
    flow->scope.is_settling = !finishes;
    FOR_SLOTS (process, flow->sources)
        FOR_EACH (cell, flow->inlets[process].cells)
            source_advance(*cell, frontiers[process], finishes ? SOURCE_FINISHED : SOURCE_WAITS);
    for (bool has_more = true; has_more; flow->calendar_rounds += has_more) {
        has_more = false;
        if (flow->calendar_rounds > flow->max_periods / PERIODS_AT_ONCE)
            RAISE(FAULT_LIMIT,
                  "the rows lie more calendar periods apart than one commit may go through");
        FOR_EACH (cell, flow->active) {
            drop_read_entries(&(*cell)->track);
            if ((*cell)->node->kind == FLOW_CALENDAR)
                has_more |= move_calendar(flow, *cell, tick_of(min64(pace, present)), finishes);
        }
        run_cells(flow);
    }
}

Track *flow_track(const Flow *flow, int process)
{
    return &flow->cells[flow->scope.plan->state_of[process]].track;
}

bool flow_has_rows_after(const Flow *flow, Moment time)
{
    FOR_EACH (each, flow->active) {
        const Extent *extent = &(*each)->track.extent;
        if ((cell_type(*each)->judges_formula || (*each)->node->kind == FLOW_LINE) &&
            extent->first != TICK_FUTURE && extent->last <= tick_add(tick_of(time), flow->lead))
            return false;
    }
    return true;
}

bool flow_knows_its_last_rows(const Flow *flow)
{
    FOR_EACH (each, flow->active) {
        const FlowNode *node = (*each)->node;
        const Extent *extent = &(*each)->track.extent;
        bool uses_it = node->kind == FLOW_STEPS ? node->inputs.count > STEPS_AGGREGATES
                                                : cell_type(*each)->judges_formula;
        if (uses_it && extent->last < tick_add(flow->scope.cut, flow->delay))
            return false;
    }
    return true;
}

bool flow_saw_conflict(const Flow *flow, int process)
{
    const int steps = flow->scope.plan->steps_of[process];
    const Base *base = steps == NO_NODE ? NULL : flow->cells[steps].inputs[STEPS_BASE]->own;
    return base && base->shaper.ties.saw_conflict;
}

int64_t flow_queued_entries(const Flow *flow)
{
    int64_t count = 0;
    FOR_EACH (cell, flow->active)
        if (cell_type(*cell)->start == window_start)
            count += queue_length(&((const SlidingWindow *)(*cell)->own)->entries);
    return count;
}
