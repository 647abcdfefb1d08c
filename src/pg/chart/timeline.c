/* predrel.timeline. */
#include "pg/exec/interval_cursor.h"

#include "catalog/pg_type.h"

#include "pg/types/arguments.h"
#include "pg/chart/chart.h"

#define MAX_KEYS 8
#define MAX_DRAWN_SOLUTIONS 1000000 /* for each key */

typedef struct Drawing {
    Chart chart;
    MemoryContext context;
    const Pattern *pattern;
    ChartLane *lanes[MAX_SLOTS + 1]; /* of the current key, by process; then the solutions */
    int64 keys;
    Moment first;
    Moment last;
    bool is_capped;
} Drawing;

static void measure_key(Survey *survey)
{
    Drawing *drawing = survey->context;
    IntervalCursor cursor = {0};
    FOR_SLOTS (process, survey->processes) {
        interval_cursor_open(&cursor, survey, (int)process);
        for (const TimeInterval *interval; (interval = interval_cursor_next(&cursor));) {
            Moment bounds[] = {interval->span.start_lo, interval->span.start_hi,
                               interval->span.end_lo, interval->span.end_hi};
            for (size_t i = 0; i < lengthof(bounds); i++) {
                if (moment_is_finite(bounds[i])) {
                    drawing->first = min64(drawing->first, bounds[i]);
                    drawing->last = max64(drawing->last, bounds[i]);
                }
            }
        }
    }
    interval_cursor_close(&cursor);
    survey->is_stopped = ++drawing->keys == MAX_KEYS;
}

static void draw_solution(void *context, const Solution *solution)
{
    Drawing *drawing = context;
    const Pattern *pattern = drawing->pattern;
    Span span = solution_span(solution, pattern->slot_count);
    chart_add_interval(&drawing->chart, drawing->lanes[pattern->processes.count], &span,
                       solution->verdict != VERDICT_YES);
    for (int slot = 0; slot < pattern->slot_count && solution->verdict == VERDICT_YES; slot++)
        if (solution->slots[slot])
            chart_mark_chosen(&drawing->chart, drawing->lanes[pattern->process_of[slot]],
                              &solution->slots[slot]->span);
}

static void add_lanes(Drawing *drawing, const Survey *survey)
{
    const int count = drawing->pattern->processes.count;
    MemoryContext caller = MemoryContextSwitchTo(drawing->context);
    for (int index = 0; index < count; index++) {
        const Process *process = spec_process(survey->spec, index);
        drawing->lanes[index] = chart_add_lane(
            &drawing->chart, process->absent ? psprintf("no %s", process->name) : process->name);
    }
    drawing->lanes[0]->key = survey_key(survey);
    drawing->lanes[count] = chart_add_lane(&drawing->chart, "solutions");
    drawing->lanes[count]->is_solutions = true;
    MemoryContextSwitchTo(caller);
}

static void draw_key(Survey *survey)
{
    Drawing *drawing = survey->context;
    IntervalCursor cursor = {0};
    if (++drawing->keys > MAX_KEYS)
        return;
    add_lanes(drawing, survey);
    FOR_SLOTS (process, survey->processes) {
        interval_cursor_open(&cursor, survey, (int)process);
        for (const TimeInterval *interval; (interval = interval_cursor_next(&cursor));) {
            Span span = interval_value(interval);
            chart_add_interval(&drawing->chart, drawing->lanes[process], &span,
                               interval->flags & INTERVAL_DOUBTFUL);
        }
    }
    interval_cursor_close(&cursor);

    survey->solutions_left = MAX_DRAWN_SOLUTIONS;
    survey_detect(survey);
    drawing->is_capped |= survey->is_stopped;
    survey->is_stopped = false;
}

static void run_survey(const Spec *spec, ArrayType *keys, void (*visit)(Survey *survey),
                       Drawing *drawing)
{
    Survey *survey = survey_new(spec, visit, drawing);
    survey->keys = keys;
    /* In other modes, a doubtful solution would take the place of one that detect returns. */
    survey->options.maybe = spec->mode == MODE_ALL;
    survey->options.report = draw_solution;
    survey->options.context = drawing;
    drawing->keys = 0;
    survey_run(survey);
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
        run_survey(spec, keys, measure_key, drawing);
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
        run_survey(spec, keys, draw_key, drawing);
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

SQL_FUNCTION(predrel_timeline)
{
    const Spec *spec = spec_load(required_text(fcinfo, 0, "spec"));
    const char *format = PG_ARGISNULL(4) ? "text" : PG_GETARG_STRING(4);
    bool is_svg = pg_strcasecmp(format, "svg") == 0;
    ArrayType *keys =
        PG_ARGISNULL(3) ? NULL
                        : construct_array(&PG_GETARG_DATUM(3), 1, TEXTOID, -1, false, TYPALIGN_INT);
    Drawing drawing = {{spec->name, optional_moment(fcinfo, 1, MOMENT_PAST),
                        optional_moment(fcinfo, 2, MOMENT_FUTURE),
                        is_svg ? SVG_COLUMNS : TEXT_COLUMNS},
                       CurrentMemoryContext,
                       spec->pattern,
                       .first = MOMENT_FUTURE,
                       .last = MOMENT_PAST};
    Chart *chart = &drawing.chart;
    if (!is_svg && pg_strcasecmp(format, "text") != 0)
        RAISE(FAULT_INVALID, psprintf("unknown format \"%s\"", format),
              .hint = "The formats are text and svg.");
    if (chart->since >= chart->until)
        RAISE(FAULT_INVALID,
              psprintf("since is not before until: %s, %s", moment_print(chart->since),
                       moment_print(chart->until)),
              .hint = "Give the earlier time first.");

    draw(&drawing, spec, keys, is_svg ? SVG_TICKS : TEXT_TICKS);

    StringInfoData out;
    initStringInfo(&out);
    (is_svg ? chart_write_svg : chart_write_text)(chart, &out);
    PG_RETURN_TEXT_P(cstring_to_text_with_len(out.data, out.len));
}
