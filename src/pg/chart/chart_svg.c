/* A timeline as a standalone picture. */
#include "pg/chart/chart.h"

#include <math.h>

#include "mb/pg_wchar.h"

#define MAX_NAME 20
#define MAX_TITLE 60
#define MIN_LEFT 100
#define RIGHT 70
#define TOP 36
#define LINE 22
#define BAR 16
#define MIN_BAR 3
#define SIGNAL_LINES 2
#define SIGNAL_RIGHT 170

typedef enum Paint {
    PAINT_NONE,
    PAINT_KNOWN,
    PAINT_CHOSEN,
    PAINT_SOLUTION,
    PAINT_UNCERTAIN,
    PAINT_ONGOING,
    PAINT_COUNT
} Paint;

static const struct {
    const char *fill;
    const char *meaning;
} paints[PAINT_COUNT] = {
    [PAINT_KNOWN] = {"#7f9dbd", "holds"},
    [PAINT_CHOSEN] = {"#e07b1a", "in a solution"},
    [PAINT_SOLUTION] = {"#b3261e", "solution"},
    [PAINT_UNCERTAIN] = {"url(#uncertain)", "uncertain"},
    [PAINT_ONGOING] = {"url(#ongoing)", "ongoing"},
};

typedef struct Bar {
    Paint paint;
    int height;
} Bar;

/* Character references keep the picture right in every server encoding. */
static char *escape(const char *text, int width)
{
    char *label = chart_label(text, width);
    bool is_known = GetDatabaseEncoding() != PG_SQL_ASCII;
    StringInfoData out;
    initStringInfo(&out);
    for (const unsigned char *c =
             (unsigned char *)(is_known ? pg_server_to_any(label, (int)strlen(label), PG_UTF8)
                                        : label);
         *c; c += is_known ? pg_utf_mblen(c) : 1) {
        pg_wchar code = is_known ? utf8_to_unicode(c) : *c;
        if (code < 128 && !strchr("<>&\"'", (int)code))
            appendStringInfoChar(&out, (char)code);
        else
            appendStringInfo(&out, "&#%u;", code == 0xFFFE || code == 0xFFFF ? 0xFFFD : code);
    }
    return out.data;
}

/* No font is known, so this errs on the wide side. */
static int label_width(const char *label)
{
    int width = 0;
    for (; *label; label += pg_mblen(label))
        width += IS_HIGHBIT_SET(*label) || (*label >= '@' && *label <= 'Z') || strchr("mw%", *label)
                     ? 12
                     : 8;
    return width;
}

/* Where intervals are too many to tell apart, the height shows how much of a column they fill. */
static Bar bar_for(const Chart *chart, const ChartLane *lane, const Cell *cell)
{
    if (cell->known + cell->instants == 0)
        return (Bar){cell->ongoing > 0     ? PAINT_ONGOING
                     : cell->uncertain > 0 ? PAINT_UNCERTAIN
                                           : PAINT_NONE,
                     BAR};
    bool is_crowded = lane->count > chart->width && cell->known > 0 && cell->covered < 1;
    return (Bar){lane->is_solutions ? PAINT_SOLUTION
                 : cell->chosen > 0 ? PAINT_CHOSEN
                                    : PAINT_KNOWN,
                 is_crowded ? MIN_BAR + (int)lround((BAR - MIN_BAR) * cell->covered) : BAR};
}

static void write_rectangle(StringInfo out, int x, int y, int width, int height, const char *fill)
{
    appendStringInfo(out, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>\n", x,
                     y, width, height, fill);
}

static void write_text(StringInfo out, int x, int y, const char *style, const char *escaped)
{
    appendStringInfo(out, "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, style, escaped);
}

static void write_lane(const Chart *chart, const ChartLane *lane, int left, int top, StringInfo out)
{
    write_text(out, left - 8, top + BAR - 4, " text-anchor=\"end\"", escape(lane->name, MAX_NAME));
    write_text(out, left + chart->width + 14, top + BAR - 4, " fill=\"#666\"",
               psprintf(INT64_FORMAT, lane->count));
    write_rectangle(out, left, top + BAR, chart->width, 1, "#ddd");
    for (int first = 0, end = 0; first < chart->width; first = end) {
        Bar bar = bar_for(chart, lane, &lane->cells[first]);
        for (Bar next = bar;
             end < chart->width && next.paint == bar.paint && next.height == bar.height;)
            next = bar_for(chart, lane, &lane->cells[++end]);
        if (bar.paint != PAINT_NONE)
            write_rectangle(out, left + first, top + BAR - bar.height, end - first, bar.height,
                            paints[bar.paint].fill);
    }
    if (lane->cells[chart->width - 1].ongoing > 0)
        appendStringInfo(out, "<path d=\"M%d %dl9 %d-9 %dz\" fill=\"#2e7d5b\"/>\n",
                         left + chart->width, top, BAR / 2, BAR / 2);
}

static int lane_height(const ChartLane *lane)
{
    return lane->levels ? SIGNAL_LINES * LINE : LINE;
}

/* Each column is a stroke from its lowest value to its highest, joined to the one before. */
static void write_signal(const Chart *chart, const ChartLane *lane, int left, int top,
                         StringInfo out)
{
    const int height = lane_height(lane) - (LINE - BAR);
    write_text(out, left - 8, top + height / 2 + 4, " text-anchor=\"end\"",
               escape(lane->name, MAX_NAME));
    write_text(out, left + chart->width + 14, top + height / 2 + 4, " fill=\"#666\"",
               chart_range_label(lane));
    write_rectangle(out, left, top + height, chart->width, 1, "#ddd");
    appendStringInfoString(out, "<path fill=\"none\" stroke=\"#35597d\" d=\"");
    for (int column = 0, y = 0; column < chart->width; column++) {
        const Level *level = &lane->levels[column];
        if (!level->is_known)
            continue;
        int low = top + (int)lround(height * (1 - chart_height(lane, level->low)));
        int high = top + (int)lround(height * (1 - chart_height(lane, level->high)));
        if (column == 0 || !level[-1].is_known)
            appendStringInfo(out, "M%d %d", left + column, y = low);
        bool is_low_nearer = abs(y - low) <= abs(y - high);
        for (int turn = 0; turn < 2; turn++)
            if (y != (turn == is_low_nearer ? high : low))
                appendStringInfo(out, "V%d", y = turn == is_low_nearer ? high : low);
        appendStringInfoString(out, "h1");
    }
    appendStringInfoString(out, "\"/>\n");
}

static void write_plot(const Chart *chart, int left, int axis, StringInfo out)
{
    FOR_EACH (tick, chart->ticks) {
        write_rectangle(out, left + tick->column, TOP, 1, axis - TOP + 4, "#e4e4e4");
        write_text(out, left + tick->column, axis + BAR, " text-anchor=\"middle\"", tick->label);
    }
    write_rectangle(out, left, axis, chart->width, 1, "#666");

    int top = TOP;
    FOR_EACH (lane, chart->lanes) {
        if ((*lane)->key) {
            write_text(out, 12, top + BAR - 2, " font-weight=\"bold\"",
                       escape((*lane)->key, MAX_TITLE));
            top += LINE;
        }
        ((*lane)->levels ? write_signal : write_lane)(chart, *lane, left, top, out);
        top += lane_height(*lane);
    }
    top += 2 * LINE;
    for (Paint paint = PAINT_KNOWN; paint < PAINT_COUNT; paint++) {
        int x = left + (int)(paint - PAINT_KNOWN) * 130;
        write_rectangle(out, x, top - 11, 24, 12, paints[paint].fill);
        write_text(out, x + 30, top, "", paints[paint].meaning);
    }
}

void chart_write_svg(const Chart *chart, StringInfo out)
{
    int left = MIN_LEFT;
    int axis = TOP;
    FOR_EACH (lane, chart->lanes) {
        left = Max(left, 16 + label_width(chart_label((*lane)->name, MAX_NAME)));
        axis += lane_height(*lane) + ((*lane)->key ? LINE : 0);
    }
    int width = left + chart->width + (chart_has_signals(chart) ? SIGNAL_RIGHT : RIGHT);
    int top = chart->range ? axis + 2 * LINE : TOP - BAR;
    int height = top + (1 + chart->notes.count) * LINE;

    appendStringInfo(out,
                     "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                     "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\">\n",
                     width, height, width, height);
    appendStringInfoString(
        out,
        "<defs>\n"
        "<pattern id=\"uncertain\" width=\"4\" height=\"4\" patternUnits=\"userSpaceOnUse\"><path "
        "d=\"M0 4l4-4\" stroke=\"#555\"/></pattern>\n"
        "<pattern id=\"ongoing\" width=\"6\" height=\"4\" patternUnits=\"userSpaceOnUse\"><path "
        "d=\"M0 2h4\" stroke=\"#2e7d5b\" stroke-width=\"2\"/></pattern>\n"
        "</defs>\n");
    write_rectangle(out, 0, 0, width, height, "#fff");
    write_text(out, 12, 20, " font-size=\"14\"",
               psprintf("<tspan font-weight=\"bold\">%s</tspan> %s",
                        escape(chart->title, MAX_TITLE), chart->range ? chart->range : ""));
    if (chart->range)
        write_plot(chart, left, axis, out);
    FOR_EACH (note, chart->notes)
        write_text(out, 12, top += LINE, " fill=\"#666\"", *note);
    appendStringInfoString(out, "</svg>");
}
