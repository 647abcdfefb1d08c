#include "pg/chart/chart.h"

#include <math.h>

#include "mb/pg_wchar.h"

ChartLane *chart_add_lane(Chart *chart, const char *name)
{
    ChartLane *lane = NEW(ChartLane);
    lane->name = name;
    lane->cells = NEW_ARRAY(Cell, chart->width + 2);
    PUSH(chart->lanes) = lane;
    return lane;
}

double chart_position(const Chart *chart, Moment time)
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
    int first = Min((int)chart_position(chart, from), chart->width - 1);
    int end = Max(first + 1, (int)ceil(chart_position(chart, to)));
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
    Moment last = span_is_instant(span) ? span->end_hi : moment_previous(span->end_hi);
    if (span->start_lo >= chart->until || last < chart->since)
        return;
    lane->count++;
    if (!is_doubtful)
        count_columns(chart, lane, offsetof(Cell, ends), last, last);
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
        step_coverage(lane, chart_position(chart, span->start_hi), 1);
        step_coverage(lane, chart_position(chart, span->end_lo), -1);
    } else if (span_is_exact(span))
        count_columns(chart, lane, offsetof(Cell, instants), span->start_lo, span->start_lo);
}

ChartLane *chart_add_signal(Chart *chart, const char *name)
{
    ChartLane *lane = chart_add_lane(chart, name);
    lane->levels = NEW_ARRAY(Level, chart->width);
    return lane;
}

static void include_value(Level *level, double value)
{
    *level = level->is_known ? (Level){true, Min(level->low, value), Max(level->high, value)}
                             : (Level){true, value, value};
}

void chart_add_level(const Chart *chart, ChartLane *lane, Moment from, Moment to, double value)
{
    if (from >= chart->until || (to <= chart->since && from < chart->since) || !isfinite(value))
        return;
    int first = Min((int)chart_position(chart, from), chart->width - 1);
    int end = Min(Max(first + 1, (int)ceil(chart_position(chart, to))), chart->width);
    for (int column = first; column < end; column++)
        include_value(&lane->levels[column], value);
    include_value(&lane->range, value);
}

double chart_height(const ChartLane *lane, double value)
{
    double extent = lane->range.high / 2 - lane->range.low / 2;
    return extent > 0 ? (value / 2 - lane->range.low / 2) / extent : 0.5;
}

char *chart_range_label(const ChartLane *lane)
{
    return !lane->range.is_known ? pstrdup("none")
           : lane->range.low == lane->range.high
               ? psprintf("%.4g", lane->range.low)
               : psprintf("%.4g to %.4g", lane->range.low, lane->range.high);
}

void chart_mark_chosen(const Chart *chart, ChartLane *lane, const Span *span)
{
    count_columns(chart, lane, offsetof(Cell, chosen), span->start_lo, span->end_hi);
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
    chart_make_axis(chart, most_ticks);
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
