/* A timeline as a raster, so that its size does not depend on the number of intervals. */
#pragma once

#include "pg/common/host.h"

#include "lib/stringinfo.h"

#include "core/base/vector.h"
#include "core/time/span.h"

/* Until chart_finish, each count is the change from the column before. */
typedef struct Cell {
    double covered; /* the part of the column that known intervals fill; above 1 if they overlap */
    int64 known;
    int64 uncertain;
    int64 ongoing;
    int64 instants;
    int64 ends;
    int64 chosen; /* intervals that are part of a solution */
} Cell;

/* The values that a signal has in one column. */
typedef struct Level {
    bool is_known;
    double low;
    double high;
} Level;

typedef struct ChartLane {
    const char *key; /* on the first lane of a key */
    const char *name;
    bool is_solutions;
    int64 count;
    Cell *cells;
    Level *levels; /* by column, for a signal; otherwise NULL */
    Level range;   /* of all columns */
} ChartLane;

typedef struct AxisTick {
    int column;
    const char *label;
} AxisTick;

typedef struct Chart {
    const char *title;
    Moment since;
    Moment until; /* after `since`; both are finite */
    int width;
    VECTOR(ChartLane *) lanes;
    VECTOR(AxisTick) ticks;
    const char *range; /* NULL if there is nothing to draw, and so no axis */
    VECTOR(const char *) notes;
} Chart;

ChartLane *chart_add_lane(Chart *chart, const char *name);
/* A doubtful interval is drawn as uncertain throughout. */
void chart_add_interval(const Chart *chart, ChartLane *lane, const Span *span, bool is_doubtful);
ChartLane *chart_add_signal(Chart *chart, const char *name);
/* The value is in force from one time until the other. */
void chart_add_level(const Chart *chart, ChartLane *lane, Moment from, Moment to, double value);
/* From 0 for the signal's lowest value to 1 for its highest. */
double chart_height(const ChartLane *lane, double value);
/* Its lowest and highest values. */
char *chart_range_label(const ChartLane *lane);
void chart_mark_chosen(const Chart *chart, ChartLane *lane, const Span *span);
/* Sums up the cells, and makes an axis with at most `most_ticks`, in the session's time zone. */
void chart_finish(Chart *chart, int most_ticks);
/* In columns; a time outside the chart is at its edge. */
double chart_position(const Chart *chart, Moment time);
/* At most `width` characters, with control characters replaced. */
char *chart_label(const char *text, int width);

static inline bool chart_has_signals(const Chart *chart)
{
    FOR_EACH (lane, chart->lanes)
        if ((*lane)->levels)
            return true;
    return false;
}

/* chart_axis.c */

/* The shortest round duration of which `most_steps` cover `length`. */
Wide chart_round_step(Wide length, int most_steps);
void chart_make_axis(Chart *chart, int most_ticks);

#define TEXT_COLUMNS 72
#define TEXT_TICKS 5
#define SVG_COLUMNS 800
#define SVG_TICKS 8
void chart_write_text(const Chart *chart, StringInfo out);
void chart_write_svg(const Chart *chart, StringInfo out);
