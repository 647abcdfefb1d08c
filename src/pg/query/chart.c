#include "pg/query/chart.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

ChartLane *chart_add_lane(Chart *chart, const char *name)
{
    ChartLane *lane = NEW(ChartLane);
    lane->name = name;
    lane->cells = NEW_ARRAY(Cell, chart->width + 2);
    PUSH(chart->lanes) = lane;
    return lane;
}

static double position(const Chart *chart, Moment time)
{
    return (double)moment_difference(Min(Max(time, chart->since), chart->until), chart->since) *
           chart->width / (double)moment_difference(chart->until, chart->since);
}

/* Counts the columns that [from, to) touches, or the one of an instant. */
static void count_columns(const Chart *chart, ChartLane *lane, size_t counter, Moment from,
                          Moment to)
{
    if (from >= chart->until || to < chart->since || (to == chart->since && from < to))
        return;
    int first = Min((int)position(chart, from), chart->width - 1);
    int end = Max(first + 1, (int)ceil(position(chart, to)));
    ++*(int64 *)((char *)&lane->cells[first] + counter);
    --*(int64 *)((char *)&lane->cells[end] + counter);
}

static void step_coverage(ChartLane *lane, double at, int direction)
{
    int column = (int)at;
    lane->cells[column].covered += direction * (column + 1 - at);
    lane->cells[column + 1].covered += direction * (at - column);
}

void chart_add_interval(const Chart *chart, ChartLane *lane, const Span *span, bool is_doubtful)
{
    if (span->start_lo >= chart->until || span->end_hi < chart->since)
        return;
    Moment last = span_is_instant(span) ? span->end_hi : moment_previous(span->end_hi);
    Moment last_drawn = Max(chart->since, Min(last, chart->until - 1));
    lane->count++;
    count_columns(chart, lane, offsetof(Cell, ends), last_drawn, last_drawn);
    if (span_is_ongoing(span))
        count_columns(chart, lane, offsetof(Cell, ongoing), Min(span->end_lo, chart->until - 1),
                      MOMENT_FUTURE);
    else if (span->end_lo < span->end_hi)
        count_columns(chart, lane, offsetof(Cell, uncertain), span->end_lo, span->end_hi);
    if (span->start_lo < span->start_hi || is_doubtful)
        count_columns(chart, lane, offsetof(Cell, uncertain), span->start_lo,
                      is_doubtful ? Max(span->start_hi, span->end_lo) : span->start_hi);
    if (is_doubtful)
        return;
    if (span->start_hi < span->end_lo) {
        count_columns(chart, lane, offsetof(Cell, known), span->start_hi, span->end_lo);
        step_coverage(lane, position(chart, span->start_hi), 1);
        step_coverage(lane, position(chart, span->end_lo), -1);
    } else if (span_is_exact(span))
        count_columns(chart, lane, offsetof(Cell, instants), span->start_lo, span->start_lo);
}

void chart_mark_chosen(const Chart *chart, ChartLane *lane, const Span *span)
{
    count_columns(chart, lane, offsetof(Cell, chosen), span->start_lo, span->end_hi);
}

static char *format_time(Moment time, const char *format)
{
    return TextDatumGetCString(DirectFunctionCall2(timestamptz_to_char, TimestampTzGetDatum(time),
                                                   CStringGetTextDatum(format)));
}

static Wide choose_step(Wide length, int most_ticks)
{
    static const int seconds[] = {1,   2,   5,    10,   15,   30,    60,    120,   300,
                                  600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400};
    for (Duration step = 1; step < USECS_PER_SEC; step *= 10)
        for (int factor = 1; factor <= 5; factor += factor == 1 ? 1 : 3)
            if (length <= (Wide)step * factor * most_ticks)
                return (Wide)step * factor;
    for (size_t i = 0; i < lengthof(seconds); i++)
        if (length <= (Wide)seconds[i] * USECS_PER_SEC * most_ticks)
            return (Wide)seconds[i] * USECS_PER_SEC;
    return (length / most_ticks / USECS_PER_DAY + 1) * USECS_PER_DAY;
}

static void make_axis(Chart *chart, int most_ticks)
{
    Wide length = moment_difference(chart->until, chart->since);
    Wide step = choose_step(length, most_ticks);
    Wide unit = Min(step, USECS_PER_DAY);
    const char *format = step >= USECS_PER_DAY      ? "YYYY-MM-DD"
                         : length > USECS_PER_DAY   ? "MM-DD HH24:MI"
                         : step >= USECS_PER_MINUTE ? "HH24:MI"
                         : step >= USECS_PER_SEC    ? "HH24:MI:SS"
                         : step >= 1000             ? "MI:SS.MS"
                                                    : "SS.US";
    /* Ticks fall on round local times. */
    Wide local = DatumGetTimestamp(
        DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(chart->since)));
    for (Wide time = chart->since + (unit - local % unit) % unit; time < chart->until; time += step)
        PUSH(chart->ticks) =
            (Tick){(int)position(chart, (Moment)time), format_time((Moment)time, format)};
    chart->range = psprintf("%s to %s", moment_print(chart->since), moment_print(chart->until));
}

void chart_finish(Chart *chart, int most_ticks)
{
    FOR_EACH (lane, chart->lanes) {
        for (Cell *cell = (*lane)->cells + 1; cell < (*lane)->cells + chart->width; cell++) {
            cell->covered += cell[-1].covered;
            cell->known += cell[-1].known;
            cell->uncertain += cell[-1].uncertain;
            cell->ongoing += cell[-1].ongoing;
            cell->instants += cell[-1].instants;
            cell->ends += cell[-1].ends;
            cell->chosen += cell[-1].chosen;
        }
    }
    make_axis(chart, most_ticks);
}

char *chart_label(const char *text, int width)
{
    bool is_long = pg_mbstrlen(text) > width;
    char *label =
        is_long ? psprintf("%.*s...", pg_mbcharcliplen(text, (int)strlen(text), width - 3), text)
                : pstrdup(text);
    for (char *c = label; *c; c++)
        if ((unsigned char)*c < ' ' || *c == '\177')
            *c = ' ';
    return label;
}
