/* The time axis of a chart. Ticks fall on round times of the session's time zone. */
#include "pg/chart/chart.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#define DAYS(count) ((Duration)(count)*USECS_PER_DAY)
#define ROUND_MONTH DAYS(DAYS_PER_MONTH)

Wide chart_round_step(Wide length, int most_steps)
{
    static const int seconds[] = {1,     2,     5,      10,     15,     30,     60,    120,
                                  300,   600,   900,    1800,   3600,   7200,   10800, 21600,
                                  43200, 86400, 172800, 345600, 604800, 1209600};
    static const int months[] = {1, 2, 3, 6};
    static const int factors[] = {1, 2, 5};
    Wide least = (length + most_steps - 1) / most_steps;
    for (size_t i = 0; i < lengthof(seconds) && least > USECS_PER_SEC / 2; i++)
        if (least <= seconds[i] * USECS_PER_SEC)
            return seconds[i] * USECS_PER_SEC;
    for (size_t i = 0; i < lengthof(months) && least > USECS_PER_SEC; i++)
        if (least <= months[i] * ROUND_MONTH)
            return months[i] * ROUND_MONTH;
    for (Wide unit = least > USECS_PER_SEC ? MONTHS_PER_YEAR * ROUND_MONTH : 1;; unit *= 10)
        for (size_t i = 0; i < lengthof(factors); i++)
            if (least <= unit * factors[i])
                return unit * factors[i];
}

static Timestamp to_local(Moment time)
{
    return DatumGetTimestamp(DirectFunctionCall1(timestamptz_timestamp, TimestampTzGetDatum(time)));
}

static Moment from_local(Timestamp time)
{
    return DatumGetTimestampTz(DirectFunctionCall1(timestamp_timestamptz, TimestampGetDatum(time)));
}

static void add_tick(Chart *chart, Moment time, const char *format)
{
    if (time < chart->since || time >= chart->until)
        return;
    Datum label = DirectFunctionCall2(timestamptz_to_char, TimestampTzGetDatum(time),
                                      CStringGetTextDatum(format));
    PUSH(chart->ticks) = (AxisTick){(int)chart_position(chart, time), TextDatumGetCString(label)};
}

/* Counted from January of 1 BC, which is year 0. */
static int month_of(Timestamp local)
{
    struct pg_tm fields;
    fsec_t fraction;
    timestamp2tm(local, NULL, &fields, &fraction, NULL, NULL);
    return fields.tm_year * MONTHS_PER_YEAR + fields.tm_mon - 1;
}

static void add_month_ticks(Chart *chart, int step)
{
    int last = month_of(to_local(chart->until));
    for (int month = month_of(to_local(chart->since)) / step * step; month <= last; month += step) {
        int in_year = (month % MONTHS_PER_YEAR + MONTHS_PER_YEAR) % MONTHS_PER_YEAR;
        struct pg_tm fields = {
            .tm_year = (month - in_year) / MONTHS_PER_YEAR, .tm_mon = in_year + 1, .tm_mday = 1};
        Timestamp local;
        if (tm2timestamp(&fields, 0, NULL, &local) == 0)
            add_tick(chart, from_local(local),
                     fields.tm_year <= 0      ? "FMYYYY BC"
                     : step < MONTHS_PER_YEAR ? "YYYY-MM"
                                              : "YYYY");
    }
}

static void add_even_ticks(Chart *chart, Duration step)
{
    bool spans_days = chart->until - chart->since > DAYS(1);
    const char *format = step >= DAYS(1)            ? "YYYY-MM-DD"
                         : spans_days               ? "MM-DD HH24:MI"
                         : step >= USECS_PER_MINUTE ? "HH24:MI"
                         : step >= USECS_PER_SEC    ? "HH24:MI:SS"
                         : step >= 1000             ? "MI:SS.MS"
                                                    : "SS.US";
    Duration unit = Min(step, DAYS(1));
    Timestamp first = to_local(chart->since);
    Moment time = chart->since;
    /* Long steps keep to the local clock when summer time shifts it. Short ones stay even. */
    for (Duration offset = (unit - first % unit) % unit; time < chart->until; offset += step) {
        time = step > USECS_PER_HOUR ? from_local(first + offset) : chart->since + offset;
        add_tick(chart, time, format);
    }
}

void chart_make_axis(Chart *chart, int most_ticks)
{
    Wide step = chart_round_step(moment_difference(chart->until, chart->since), most_ticks);
    if (step >= ROUND_MONTH)
        add_month_ticks(chart, (int)(step / ROUND_MONTH));
    else
        add_even_ticks(chart, (Duration)step);
    chart->range = psprintf("%s to %s", moment_print(chart->since), moment_print(chart->until));
}
