/* A timeline for psql. */
#include "pg/chart/chart.h"

#include "mb/pg_wchar.h"

#define MAX_NAME 20
#define MAX_TITLE 60

static char process_symbol(const Cell *cell)
{
    bool is_full = cell->covered >= 0.5;
    if (cell->ongoing > 0 && !is_full)
        return '>';
    if (cell->uncertain > 0 && !is_full)
        return '?';
    if (cell->known > 0 && is_full)
        return cell->chosen > 0 ? '#' : '=';
    if (cell->known > 0)
        return cell->chosen > 0 ? '+' : '-';
    if (cell->instants > 0)
        return cell->chosen > 0 ? '!' : '|';
    return ' ';
}

static char solution_symbol(const Cell *cell)
{
    if (cell->ends > 0)
        return cell->ends > 9 ? '*' : (char)('0' + cell->ends);
    return cell->known > 0 ? '^' : cell->uncertain > 0 ? '?' : cell->ongoing > 0 ? '>' : ' ';
}

/* By the middle of the column's values. */
static char signal_symbol(const ChartLane *lane, const Level *level)
{
    static const char symbols[] = "_.-~^";
    const int count = lengthof(symbols) - 1;
    if (!level->is_known)
        return ' ';
    return symbols[Min((int)(chart_height(lane, level->low / 2 + level->high / 2) * count),
                       count - 1)];
}

static int display_width(const char *text)
{
    int width = 0;
    for (; *text; text += pg_mblen(text))
        width += Max(0, pg_dsplen(text));
    return width;
}

static void write_lane(const Chart *chart, const ChartLane *lane, int margin, StringInfo out)
{
    const char *name = chart_label(lane->name, MAX_NAME);
    if (lane->key)
        appendStringInfo(out, "key %s\n", chart_label(lane->key, MAX_TITLE));
    appendStringInfoSpaces(out, margin - display_width(name));
    appendStringInfo(out, "%s [", name);
    if (lane->levels) {
        for (int column = 0; column < chart->width; column++)
            appendStringInfoChar(out, signal_symbol(lane, &lane->levels[column]));
        appendStringInfo(out, "] %s\n", chart_range_label(lane));
        return;
    }
    for (const Cell *cell = lane->cells; cell < lane->cells + chart->width; cell++) {
        bool runs_on = cell->ongoing > 0 && cell == lane->cells + chart->width - 1;
        appendStringInfoChar(out, runs_on              ? '>'
                                  : lane->is_solutions ? solution_symbol(cell)
                                                       : process_symbol(cell));
    }
    appendStringInfo(out, "] " INT64_FORMAT "\n", lane->count);
}

static void write_plot(const Chart *chart, StringInfo out)
{
    int margin = 0;
    FOR_EACH (lane, chart->lanes)
        margin = Max(margin, display_width(chart_label((*lane)->name, MAX_NAME)));
    appendStringInfo(out, ": %s\n", chart->range);
    FOR_EACH (lane, chart->lanes)
        write_lane(chart, *lane, margin, out);

    int line = out->len;
    FOR_EACH (tick, chart->ticks) {
        int gap = margin + 2 + tick->column - (out->len - line);
        if (gap > 0)
            appendStringInfo(out, "%*s'%s", gap, "", tick->label);
    }
    appendStringInfoString(
        out,
        "\n= holds  - briefly  | instant  # + ! the same, in a solution  ? uncertain  > ongoing"
        "\n^ a solution; the digit counts those that end there (* for more than 9)");
    if (chart_has_signals(chart))
        appendStringInfoString(out, "\n_ . - ~ ^ a signal, from its lowest value to its highest");
}

void chart_write_text(const Chart *chart, StringInfo out)
{
    appendStringInfoString(out, chart_label(chart->title, MAX_TITLE));
    if (chart->range)
        write_plot(chart, out);
    FOR_EACH (note, chart->notes)
        appendStringInfo(out, "\n%s", *note);
}
