#include "pg/chart/timeline.h"

#include "core/drive/sample_walk.h"
#include "pg/chart/chart.h"
#include "pg/exec/detect_cursor.h"

#define MAX_KEYS 8
#define MAX_DRAWN_SOLUTIONS 1000000 /* for each key */

typedef struct Drawing {
    Chart chart;
    DetectCursor *cursor;
    const Pattern *pattern;
    SlotSet signals; /* of numbers */
    SlotSet with_intervals;
    ChartLane *lanes[MAX_SLOTS + 1]; /* of the current key, by process; then the solutions */
    int64 keys;
    Moment first;
    Moment last;
    bool is_capped;
} Drawing;

static void include_time(Drawing *drawing, Moment time)
{
    if (moment_is_finite(time)) {
        drawing->first = min64(drawing->first, time);
        drawing->last = max64(drawing->last, time);
    }
}

typedef struct Levels {
    Chart *chart;
    ChartLane *lane;
    TrackEntry last;
} Levels;

static void draw_level_until(void *context, const TrackEntry *entry)
{
    Levels *levels = context;
    if (!levels->last.is_null)
        chart_add_level(levels->chart, levels->lane, tick_moment(levels->last.at),
                        tick_moment(entry->at), word_as_number(levels->last.word));
    levels->last = *entry;
}

/* `lane` is NULL to find only how far it reaches. Its last value is drawn up to its last row. */
static void walk_signal(Drawing *drawing, int process, ChartLane *lane)
{
    Levels levels = {&drawing->chart, lane, {.is_null = true}};
    const Extent extent =
        walk_entries(drawing->cursor->intervals, process, lane ? draw_level_until : NULL, &levels);
    draw_level_until(&levels,
                     &(TrackEntry){min64(extent.frontier, max64(levels.last.at, extent.last))});
    include_time(drawing, tick_moment(extent.first));
    include_time(drawing, tick_moment(extent.last));
}

static void measure_keys(void *context)
{
    Drawing *drawing = context;
    for (; drawing->keys < MAX_KEYS && cursor_next_key(drawing->cursor); drawing->keys++) {
        FOR_SLOTS (process, drawing->signals)
            walk_signal(drawing, (int)process, NULL);
        FOR_SLOTS (process, drawing->with_intervals) {
            Producer *producer = cursor_intervals(drawing->cursor, SLOT_BIT(process));
            int place = 0;
            for (const TimeInterval *interval;
                 (interval = producer_next(producer, (int)process, &place));) {
                include_time(drawing, interval->span.start_lo);
                include_time(drawing, interval->span.start_hi);
                include_time(drawing, interval->span.end_lo);
                include_time(drawing, interval->span.end_hi);
            }
        }
    }
}

static void draw_solution(Drawing *drawing, const Solution *solution)
{
    const Pattern *pattern = drawing->pattern;
    Span span = solution_span(solution, pattern->slot_count);
    chart_add_interval(&drawing->chart, drawing->lanes[pattern->processes.count], &span,
                       solution->verdict != VERDICT_YES);
    for (int slot = 0; slot < pattern->slot_count && solution->verdict == VERDICT_YES; slot++)
        if (solution->slots[slot])
            chart_mark_chosen(&drawing->chart, drawing->lanes[pattern->process_of[slot]],
                              &solution->slots[slot]->span);
}

static void add_lanes(Drawing *drawing)
{
    const int count = drawing->pattern->processes.count;
    const int first = drawing->chart.lanes.count;
    FOR_SLOTS (index, drawing->signals)
        walk_signal(
            drawing, (int)index,
            chart_add_signal(&drawing->chart, drawing->pattern->processes.items[index].name));
    FOR_SLOTS (index, drawing->with_intervals) {
        const Process *process = &drawing->pattern->processes.items[index];
        drawing->lanes[index] = chart_add_lane(
            &drawing->chart, process->absent ? psprintf("no %s", process->name) : process->name);
    }
    drawing->chart.lanes.items[first]->key = key_cursor_label(&drawing->cursor->keys);
    drawing->lanes[count] = chart_add_lane(&drawing->chart, "solutions");
    drawing->lanes[count]->is_solutions = true;
}

static void draw_keys(void *context)
{
    Drawing *drawing = context;
    DetectCursor *cursor = drawing->cursor;
    while (cursor_next_key(cursor)) {
        if (++drawing->keys > MAX_KEYS)
            continue;
        add_lanes(drawing);
        FOR_SLOTS (process, drawing->with_intervals) {
            Producer *producer = cursor_intervals(cursor, SLOT_BIT(process));
            int place = 0;
            for (const TimeInterval *interval;
                 (interval = producer_next(producer, (int)process, &place));) {
                Span span = interval_value(interval);
                chart_add_interval(&drawing->chart, drawing->lanes[process], &span,
                                   interval->flags & INTERVAL_DOUBTFUL);
            }
        }
        cursor->solutions_left = MAX_DRAWN_SOLUTIONS;
        for (const Solution *solution; (solution = cursor_next_solution(cursor));)
            draw_solution(drawing, solution);
        drawing->is_capped |= cursor->solutions_left == 0;
    }
}

static void run_cursor(const Spec *spec, ArrayType *keys, Work pull, Drawing *drawing)
{
    Request request = request_for(spec);
    request.keys = keys;
    /* In other modes, a doubtful solution would take the place of one that detect returns. */
    request.search.maybe = spec->mode == MODE_ALL;
    drawing->cursor = cursor_new(&request);
    drawing->keys = 0;
    cursor_run(drawing->cursor, pull, drawing);
}

static Wide round_down(Wide time, Wide unit)
{
    return time - (time % unit + unit) % unit;
}

/*
 * Takes an end that was not given from the intervals, rounded, and with a margin to show what is
 * ongoing. False if there is nothing to take it from.
 */
static bool choose_range(Drawing *drawing, const Spec *spec, ArrayType *keys)
{
    /* Local times and ticks stay valid this far from the ends of the range. */
    const Moment earliest = MOMENT_MIN + 2 * USECS_PER_DAY;
    const Moment latest = MOMENT_MAX - 30 * USECS_PER_DAY;
    Chart *chart = &drawing->chart;
    bool has_since = moment_is_finite(chart->since);
    bool has_until = moment_is_finite(chart->until);
    if (!has_since || !has_until)
        run_cursor(spec, keys, measure_keys, drawing);
    if (!has_since && !has_until && drawing->first > drawing->last)
        return false;

    Wide since = has_since                       ? chart->since
                 : drawing->first < chart->until ? drawing->first
                                                 : chart->until - USECS_PER_HOUR;
    Wide until = has_until               ? chart->until
                 : drawing->last > since ? drawing->last
                                         : since + USECS_PER_HOUR;
    Wide margin = (until - since) / 24;
    Wide unit = Min(chart_round_step(until - since, 48), USECS_PER_HOUR);
    since = has_since ? since : round_down(since, unit);
    until = has_until ? until : round_down(until + margin + unit, unit);
    chart->since = (Moment)Max(earliest, Min(since, latest - 1));
    chart->until = (Moment)Max(chart->since + 1, Min(until, latest));
    return true;
}

static void draw(Drawing *drawing, const Spec *spec, ArrayType *keys, int most_ticks)
{
    Chart *chart = &drawing->chart;
    if (choose_range(drawing, spec, keys))
        run_cursor(spec, keys, draw_keys, drawing);
    if (chart->lanes.count == 0) {
        PUSH(chart->notes) = keys && drawing->keys == 0
                                 ? "This key has no rows."
                                 : "There are no intervals to draw. See predrel.explain.";
        return;
    }
    if (drawing->keys > MAX_KEYS)
        PUSH(chart->notes) =
            psprintf("%d of " INT64_FORMAT " keys are shown. Choose one with the argument key.",
                     MAX_KEYS, drawing->keys);
    if (drawing->is_capped)
        PUSH(chart->notes) =
            psprintf("Only the first %d solutions of a key are marked.", MAX_DRAWN_SOLUTIONS);
    chart_finish(chart, most_ticks);
}

char *timeline_draw(const Spec *spec, Moment since, Moment until, ArrayType *keys, bool is_svg)
{
    Drawing drawing = {{spec->name, since, until, is_svg ? SVG_COLUMNS : TEXT_COLUMNS},
                       NULL,
                       spec->pattern,
                       .with_intervals = spec_processes_with_intervals(spec),
                       .first = MOMENT_FUTURE,
                       .last = MOMENT_PAST};
    StringInfoData out;
    FOR_SLOTS (process, spec_has_group_episodes(spec) ? drawing.with_intervals : 0)
        if (spec_process(spec, (int)process)->keyed)
            drawing.with_intervals &= ~SLOT_BIT(process);
    FOR_SLOTS (process, flow_plan_processes(spec->flow, drawing.with_intervals) & ~spec->attributes)
        if (spec_process(spec, (int)process)->is_signal &&
            !(spec_has_group_episodes(spec) && spec_process(spec, (int)process)->keyed) &&
            spec->flow->nodes.items[spec->flow->state_of[process]].values == SCALAR_NUMBER)
            drawing.signals |= SLOT_BIT(process);
    draw(&drawing, spec, keys, is_svg ? SVG_TICKS : TEXT_TICKS);
    initStringInfo(&out);
    (is_svg ? chart_write_svg : chart_write_text)(&drawing.chart, &out);
    return out.data;
}
