#include "core/flow/windows.h"

#include "core/flow/window_output.h"

/* A monitor looks only this far into what a long window will give without new rows. */
#define FORESEEN_ENTRIES 64

void window_start(FlowCell *cell)
{
    const FlowNode *node = cell->node;
    const FlowCell *input = cell->inputs[0];
    SlidingWindow *window = cell->own;
    if (!window) {
        window = cell->own = NEW(SlidingWindow);
        window->summary = summary_new(node->aggregate, node->fraction, input);
        window->summary.counts_corners &= node->kind == FLOW_WINDOW;
        if (aggregate_is_extreme(node->aggregate))
            window->summary.candidates = &window->candidates;
    }
    queue_start(&window->entries, input, input->node->has_slope);
    summary_clear(&window->summary);
    window->left = (TrackEntry){.at = TICK_PAST, .is_null = true};
    window->left_motion = (Motion){0};
    window->since = TICK_PAST;
    window->sure_samples = 0;
    window->sure_from = cell_first_certainty(cell);
    put_first_aggregate(cell);
}

static inline const TrackEntry *keep_entry(SlidingWindow *window, TrackReader *reader)
{
    const TrackEntry *entry = reader_take(reader);
    const Track *track = reader->track;
    queue_push(&window->entries, entry,
               track->has_slopes ? &track->motions.items[entry - track->entries.items] : NULL);
    return entry;
}

static inline void drop_entry(SlidingWindow *window)
{
    window->left = *queue_front(&window->entries);
    if (window->entries.has_slopes)
        window->left_motion = *queue_front_motion(&window->entries);
    queue_pop_front(&window->entries);
}

static inline Tick next_leaving(const FlowCell *cell)
{
    const TrackEntry *oldest = queue_front(&((const SlidingWindow *)cell->own)->entries);
    return oldest ? tick_add(oldest->at, cell->node->distance) : TICK_FUTURE;
}

static void follow_by_distance(FlowCell *cell)
{
    cell->track.extent = cell->inputs[0]->track.extent;
    cell->track.extent.sure_from = tick_add(cell->track.extent.sure_from, cell->node->distance);
}

void ago_run(FlowCell *cell)
{
    const Tick frontier = cell->inputs[0]->track.extent.frontier;
    SlidingWindow *window = cell->own;
    while (reader_peek(&cell->readers[0]) < frontier)
        keep_entry(window, &cell->readers[0]);
    for (Tick at; (at = next_leaving(cell)) < frontier;) {
        drop_entry(window);
        const TrackEntry *left = &window->left;
        if (cell->node->has_slope)
            track_add_curve(&cell->track,
                            (TrackEntry){at, left->word, left->is_null, .is_jump = left->is_jump},
                            &window->left_motion);
        else
            track_change(&cell->track, at, (Scalar){left->word, left->is_null});
    }
    follow_by_distance(cell);
}

/* What a slope leads up to before a jump is a corner too. It joins and leaves with the jump. */
static void count_limit(Summary *summary, const TrackSegment *before, const TrackEntry *jump,
                        int times)
{
    if (!jump->is_jump || !before->motion)
        return;
    const Scalar limit = segment_value_at(before, jump->at);
    summary_count_entry(summary, &(TrackEntry){jump->at, limit.word, limit.is_null}, times);
}

static inline void enter(SlidingWindow *window, TrackReader *reader)
{
    if (window->summary.counts_corners) {
        const TrackSegment before = reader_segment(reader);
        count_limit(&window->summary, &before, reader_next(reader), 1);
    }
    summary_count_entry(&window->summary, keep_entry(window, reader), 1);
}

void window_enter(FlowCell *cell, TrackReader *reader)
{
    enter(cell->own, reader);
}

static inline TrackSegment segment_at_start(const SlidingWindow *window)
{
    return segment_of(&window->left, window->entries.has_slopes ? &window->left_motion : NULL);
}

static inline void leave(SlidingWindow *window)
{
    if (window->summary.counts_corners) {
        const TrackSegment before = segment_at_start(window);
        count_limit(&window->summary, &before, queue_front(&window->entries), -1);
    }
    drop_entry(window);
    summary_count_entry(&window->summary, &window->left, -1);
}

/* Both ends of the window move on. Before its first move, one state fills all of it. */
static void pass_time(FlowCell *cell, Tick until)
{
    SlidingWindow *window = cell->own;
    const Duration length = cell->node->distance;
    const TrackSegment joining = reader_segment(&cell->readers[0]);
    const TrackSegment leaving = segment_at_start(window);
    if (window->since == TICK_PAST)
        summary_count_time(&window->summary, &joining, tick_add(until, -length), until, 1);
    else {
        summary_count_time(&window->summary, &joining, window->since, until, 1);
        summary_count_time(&window->summary, &leaving, tick_add(window->since, -length),
                           tick_add(until, -length), -1);
    }
    window->since = until;
}

static void put_aggregate_over_time(FlowCell *cell, Tick at, bool has_entered, bool has_samples)
{
    SlidingWindow *window = cell->own;
    const TrackSegment joining = reader_segment(&cell->readers[0]);
    const TrackSegment leaving = segment_at_start(window);
    window->summary.found = segment_value_at(&joining, at);
    const Scalar value = summary_result(&window->summary);
    if (cell->node->has_slope)
        put_moving_aggregate(cell, &window->summary,
                             (TrackEntry){at, value.word, value.is_null, .is_jump = has_samples},
                             &joining, &leaving);
    else if (!aggregate_is_held(cell) || has_entered || value.is_null)
        track_change(&cell->track, at, value);
}

/* The value in force at the start counts too. With a slope, another node adds both ends. */
static inline Scalar extreme_of_window(const FlowCell *cell)
{
    SlidingWindow *window = cell->own;
    const Scalar sample = summary_result(&window->summary);
    const FlowNode *input = cell->inputs[0]->node;
    if (window->left.is_null || input->is_discrete || input->has_slope)
        return sample;
    return sample.is_null || summary_prefers(&window->summary, window->left.word, sample.word)
               ? scalar_of_integer(window->left.word)
               : sample;
}

void window_run(FlowCell *cell)
{
    const Tick frontier = cell->inputs[0]->track.extent.frontier;
    const Aggregate aggregate = cell->node->aggregate;
    const bool is_over_time = aggregate_is_over_time(aggregate);
    SlidingWindow *window = cell->own;
    TrackReader *reader = &cell->readers[0];
    for (Tick at; (at = min64(reader_peek(reader), next_leaving(cell))) < frontier;) {
        const bool has_entered = reader_peek(reader) == at;
        const int64_t samples = window->summary.sum.count;
        if (is_over_time)
            pass_time(cell, at);
        while (reader_peek(reader) == at)
            enter(window, reader);
        const bool has_new_sample = window->summary.sum.count != samples;
        while (next_leaving(cell) == at)
            leave(window);
        if (is_over_time)
            put_aggregate_over_time(cell, at, has_entered,
                                    has_new_sample || window->summary.sum.count != samples);
        else
            track_change(&cell->track, at,
                         aggregate_is_extreme(aggregate) ? extreme_of_window(cell)
                                                         : summary_result(&window->summary));
    }
    follow_by_distance(cell);
}

void last_samples_run(FlowCell *cell)
{
    const Extent *extent = &cell->inputs[0]->track.extent;
    const int64_t wanted = cell->node->distance;
    SlidingWindow *window = cell->own;
    TrackReader *reader = &cell->readers[0];
    for (Tick at; (at = reader_peek(reader)) < extent->frontier;) {
        while (reader_peek(reader) == at) {
            if (!reader_next(reader)->is_sample) {
                reader_take(reader);
                continue;
            }
            enter(window, reader);
            window->sure_samples += at >= extent->sure_from;
            if (queue_length(&window->entries) > wanted)
                leave(window);
        }
        if (window->sure_from == TICK_FUTURE && window->sure_samples >= wanted)
            window->sure_from = tick_add(tick_without_epsilon(at), 1);
        if (queue_length(&window->entries) == wanted || cell->node->aggregate == AGGREGATE_COUNT)
            track_change(&cell->track, at, summary_result(&window->summary));
    }
    cell->track.extent = *extent;
    cell->track.extent.sure_from = window->sure_from;
}

void window_code(ShapeCodec *shapes, FlowCell *cell)
{
    SlidingWindow *window = cell->own;
    queue_code(shapes, &window->entries);
    if (cell->node->kind != FLOW_AGO)
        summary_code(shapes, &window->summary);
    if (cell->node->kind != FLOW_WINDOW)
        return;
    entry_code(shapes, cell_kind(cell->inputs[0]), &window->left,
               window->entries.has_slopes ? &window->left_motion : NULL);
    window->since = shape_code_time(shapes, window->since);
}

ValueRange window_values(const FlowCell *cell)
{
    const SlidingWindow *window = cell->own;
    return range_hull(queue_values(&window->entries),
                      range_of_scalar(cell_kind(cell->inputs[0]),
                                      (Scalar){window->left.word, window->left.is_null}));
}

Moment window_after_some_entries(const FlowCell *cell)
{
    const EntryQueue *entries = &((const SlidingWindow *)cell->own)->entries;
    const EntryRun *head = &entries->head;
    if (queue_length(entries) <= FORESEEN_ENTRIES)
        return MOMENT_FUTURE;
    const int place = (int)min64(head->first + FORESEEN_ENTRIES, head->entries.count - 1);
    return tick_moment(tick_add(head->entries.items[place].at, cell->node->distance));
}
