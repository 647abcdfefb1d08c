#include "pg/live/store/history.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/live/catalog/clock.h"
#include "pg/types/arguments.h"
#include "pg/types/datums.h"

/*
 * The noted present can be off by one margin, and the history begins a further margin back, at the
 * start of a cell. Together that is up to 1/80 + 1/80 + 1/10 = 1/8 of its length too early.
 */
#define CELLS 10
#define MARGINS 80
/* To delete a row that is younger than this is always a correction. */
#define RETENTION_AGE USECS_PER_HOUR

Duration history_cell_length(Duration length)
{
    return max64(1, length / CELLS);
}

static Moment cell_floor(Duration length, Moment time)
{
    return moment_round_down(time, history_cell_length(length));
}

static Moment history_start(Duration length, Moment present)
{
    return cell_floor(length, moment_add(moment_add(present, -length), -(length / MARGINS)));
}

static Moment present_at(Moment clock, Moment newest, Moment came)
{
    return min64(clock, moment_add(newest, max64(0, clock - came)));
}

static History read_history(const MonitorRow *monitor, bool is_exact)
{
    History history = {monitor,     monitor_now(), MOMENT_PAST, MOMENT_PAST,
                       MOMENT_PAST, MOMENT_PAST,   MOMENT_PAST};
    history.last_start = history_last_start(monitor, history.clock);
    OwnTable table = own_table_open(TABLE_PRESENT, AccessShareLock);
    OwnScan scan = own_scan_in_order(&table, 1, (Datum[]){Int32GetDatum(monitor->id)}, MOMENT_PAST,
                                     MOMENT_FUTURE, BackwardScanDirection);
    const TupleTableSlot *row = own_scan_next(&scan);
    if (row) {
        history.newest = history.noted_newest = DatumGetInt64(row->tts_values[PRESENT_NEWEST]);
        history.noted_present =
            present_at(history.clock, history.newest, DatumGetInt64(row->tts_values[PRESENT_CAME]));
        history.from = history.keeps_from =
            max64(DatumGetInt64(row->tts_values[PRESENT_HISTORY_FROM]),
                  history_start(monitor->history, history.noted_present));
    }
    for (; row && is_exact; row = own_scan_next(&scan))
        history.from = history.keeps_from =
            max64(history.from, DatumGetInt64(row->tts_values[PRESENT_HISTORY_FROM]));
    own_scan_end(&scan);
    own_table_close(&table);
    return history;
}

History history_read(const MonitorRow *monitor)
{
    return read_history(monitor, false);
}

Moment history_exact_start(const MonitorRow *monitor)
{
    return read_history(monitor, true).from;
}

void history_note(History *history, Moment time)
{
    const Duration margin = history->monitor->history / MARGINS;
    const Moment present = min64(time, history->clock);
    /* Without repairs, nothing holds back a row with a wrong clock. It must not move the history.
     */
    if (time <= history->newest ||
        (!history->monitor->can_repair && time > history->clock + USECS_PER_DAY))
        return;
    history->newest = time;
    history->keeps_from =
        max64(history->keeps_from, history_start(history->monitor->history, present));
    history->must_store |=
        history->keeps_from > history->from || time > moment_add(history->noted_newest, margin) ||
        present < moment_add(history->noted_present, -min64(margin, RETENTION_AGE / 4)) ||
        present > moment_add(history->noted_present, RETENTION_AGE / 4);
}

Moment history_next_note(const History *history)
{
    return moment_add(history->must_store ? history->newest : history->noted_newest,
                      history->monitor->history / MARGINS);
}

void history_begin_at(History *history, Moment from)
{
    history->from = max64(history->from, from);
    history->keeps_from = max64(history->keeps_from, from);
    history->must_store = true;
}

void history_store(const History *history)
{
    const MonitorRow *monitor = history->monitor;
    if (!history->must_store)
        return;
    /* If nothing has come, the present runs on. */
    const Moment came =
        history->newest == history->noted_newest && moment_is_finite(history->newest)
            ? history->clock - max64(0, history->noted_present - history->newest)
            : history->clock;
    NullableDatum values[] = {{Int32GetDatum(monitor->id)},
                              {TimestampTzGetDatum(history->newest)},
                              {TimestampTzGetDatum(came)},
                              {TimestampTzGetDatum(history->keeps_from)}};
    OwnTable table = own_table_open(TABLE_PRESENT, RowExclusiveLock);
    own_table_insert(&table, lengthof(values), values);
    own_table_close(&table);
    CommandCounterIncrement();
    /* A row that another transaction has pruned since would be a serialization failure. */
    if (IsolationUsesXactSnapshot())
        return;
    call_as_extension("SELECT predrel._prune($1)", 1, (Oid[]){INT4OID}, &values[0].value, NULL);
}

Moment history_cell_start(const History *history, Moment time)
{
    return max64(history->from, time < history->keeps_from
                                    ? MOMENT_PAST
                                    : cell_floor(history->monitor->history, time));
}

Moment history_cell_end(const History *history, Moment time)
{
    const Duration length = history->monitor->history;
    return time < history->keeps_from
               ? moment_previous(history->keeps_from)
               : moment_add(cell_floor(length, time), history_cell_length(length) - 1);
}

Moment history_retention_limit(const History *history)
{
    return moment_add(max64(min64(history->newest, history->clock), history->noted_present),
                      -RETENTION_AGE);
}

Moment history_dropping_limit(const History *history)
{
    return max64(history->from,
                 cell_floor(history->monitor->history, history_retention_limit(history)));
}

void history_note_dropped(History *history, Moment before)
{
    if (before <= history->from)
        return;
    history_begin_at(history, moment_next(history_cell_end(history, moment_previous(before))));
    history_store(history);
}

SQL_FUNCTION(predrel_dropping_limit)
{
    const MonitorRow *monitor = monitor_row_find(PG_GETARG_STRING(0));
    if (!monitor)
        PG_RETURN_NULL();
    const History history = history_read(monitor);
    PG_RETURN_TIMESTAMPTZ(history_dropping_limit(&history));
}

SQL_FUNCTION(predrel_note_dropped)
{
    History history = history_read(monitor_row_find(PG_GETARG_STRING(0)));
    history_note_dropped(&history, PG_GETARG_TIMESTAMPTZ(1));
    PG_RETURN_VOID();
}

SQL_FUNCTION(predrel_history_start)
{
    PG_RETURN_TIMESTAMPTZ(history_start(
        duration_from_interval(PG_GETARG_INTERVAL_P(0), "history"),
        present_at(monitor_now(), PG_GETARG_TIMESTAMPTZ(1),
                   min64(monitor_now(), max64(MOMENT_MIN, PG_GETARG_TIMESTAMPTZ(2))))));
}
