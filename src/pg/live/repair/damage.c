#include "pg/live/repair/damage.h"

#include "pg/types/datums.h"

#define MAX_DAMAGES 1024
/* They would all be in memory at once. */
#define MAX_LAGGING_ROWS 100000

static int compare_damages(const void *a, const void *b, void *unused)
{
    return compare64(((const Damage *)a)->from, ((const Damage *)b)->from);
}

/* Sorts them, and joins those that are up to `gap` apart. */
static void join_damages(Triage *triage, Wide gap)
{
    int kept = 0;
    host_sort(triage->damages.items, triage->damages.count, sizeof(Damage), compare_damages, NULL);
    FOR_EACH (damage, triage->damages) {
        Damage *last = &triage->damages.items[Max(0, kept - 1)];
        if (kept > 0 && moment_difference(damage->from, last->through) <= gap)
            last->through = max64(last->through, damage->through);
        else
            triage->damages.items[kept++] = *damage;
    }
    triage->damages.count = kept;
}

static void add_damage(Triage *triage, Moment from, Moment through)
{
    if (triage->damages.count == MAX_DAMAGES)
        for (Wide gap = 1; triage->damages.count > MAX_DAMAGES / 2; gap *= 4)
            join_damages(triage, gap);
    PUSH(triage->damages) = (Damage){from, through};
}

bool triage_admits(void *context, int process, const Row *row)
{
    const Triage *triage = context;
    return !(row->flags & (ROW_CORRECTS | ROW_DELETED | ROW_DIFFERS)) &&
           /* Only the driver knows whether a row that is fed finishes another. */
           (row_time(row) >= triage->admits[process] || (row->flags & ROW_MAY_FINISH)) &&
           row->span.start_lo <= triage->applier->clock.ahead_after;
}

/* A row that ends in the history has no part in what was settled before, unless others wait for it.
 */
static bool can_leave_without_trace(const Applier *applier, int process, const Row *row)
{
    const SlotSet plain = applier->driver->shaped & ~applier->monitor->plan->witnesses;
    return (row->flags & ROW_DELETED) && (plain & SLOT_BIT(process)) &&
           stands_alone(&spec_process(applier->monitor->spec, process)->shaping) &&
           (span_is_ongoing(&row->span) || row->span.end_lo >= applier_history_from(applier));
}

static void triage_row(void *context, const Row *row)
{
    Triage *triage = context;
    Applier *applier = triage->applier;
    const Moment history_from = applier_history_from(applier);
    const Moment time = row_time(row);
    const bool is_reading = spec_process(applier->monitor->spec, triage->process)->shaping.readings;
    if ((row->flags & ROW_DELETED) && (triage->purged & SLOT_BIT(triage->process)))
        return;
    if (!(row->flags & (ROW_CORRECTS | ROW_DELETED | ROW_DIFFERS))) {
        if (row->flags & ROW_FINISHES ? row->span.start_lo > applier->clock.ahead_after
                                      : applier_holds_back(applier, triage->process, row))
            return;
        triage->wakes_retired_key |= present_is_retired(&applier->key.present) &&
                                     time > applier->key.present.newest && time != MOMENT_FUTURE &&
                                     !(applier->driver->shared & SLOT_BIT(triage->process));
    }
    if (triage_admits(triage, triage->process, row)) {
        triage->first_time = min64(triage->first_time, time);
        triage->lagging += row->span.start_lo <= triage->cut;
        triage->newest = max64(triage->newest, row->span.start_lo);
        return;
    }
    step_become_owner(applier->step);
    if (!applier->monitor->stored.can_repair) {
        applier->driver->options.miss(
            applier, row->flags & ROW_FINISHES ? PROBLEM_LATE_FINISH : PROBLEM_LATE,
            triage->process, row, triage->admits[triage->process]);
        return;
    }
    if (row->flags & ROW_DIFFERS) {
        if (time < history_from)
            applier_miss(
                applier, triage->process, row,
                (Miss){MISS_LATE,
                       psprintf("Rows from about %s came, changed or were purged unread, and the "
                                "history begins at %s.",
                                moment_print(time), moment_print(history_from)),
                       .hint = "Call predrel.refresh. Leave less than history minus poll between "
                               "two calls of predrel.advance."});
        add_damage(triage, max64(time, history_from), MOMENT_FUTURE);
        return;
    }
    if (time < history_from && !can_leave_without_trace(applier, triage->process, row))
        applier_miss(applier, triage->process, row,
                     (Miss){row->flags & (ROW_CORRECTS | ROW_DELETED) ? MISS_UPDATED : MISS_LATE,
                            psprintf("It dates from %s, and the history begins at %s.",
                                     moment_print(time), moment_print(history_from)),
                            .hint = "To use such rows, call predrel.refresh with since. Without "
                                    "since, it leaves them out."});
    if (time >= history_from || (row->flags & ROW_DELETED))
        add_damage(triage, max64(time, history_from),
                   row->flags & ROW_FINISHES ? MOMENT_FUTURE
                   : is_reading              ? time
                                             : max64(row->span.end_hi, history_from));
}

/* A key's first checkpoints cannot be made from its own rows alone, if it shares others. */
static bool needs_replay(const Triage *triage)
{
    Applier *applier = triage->applier;
    const KeyState *state = applier->key.state;
    if (triage->lagging > MAX_LAGGING_ROWS || applier->step->distrusts_rows)
        return triage->newest != MOMENT_PAST;
    return (applier->driver->shared || applier->group) && state->label &&
           belongs_in_checkpoint(applier, triage->first_time) &&
           !checkpoint_before(&applier->checkpoints, state->identity, triage->first_time).state;
}

void triage_rows(Triage *triage, Applier *applier)
{
    const Delivery *delivery = &applier->delivery;
    LiveDriver *driver = applier->driver;
    History *history = &applier->step->history;
    triage->applier = applier;
    triage->first_admitted = triage->first_time = MOMENT_FUTURE;
    triage->newest = MOMENT_PAST;
    triage->cut = live_cut(driver);
    FOR_SLOTS (process, driver->sources) {
        const Moment admits = live_admits(driver, (int)process, delivery->advanced);
        triage->first_admitted = min64(triage->first_admitted, admits);
        triage->admits[process] =
            max64(max64(admits, applier->key.present.exact_from),
                  applier->monitor->stored.can_repair ? history->from : MOMENT_PAST);
    }
    FOR_SLOTS (process, delivery->processes) {
        triage->process = (int)process;
        row_reader_walk(delivery->rows, (int)process,
                        driver->pattern->processes.items[process].shaping.readings, triage_row,
                        triage);
    }
    if (triage->newest > triage->cut)
        history_note(history, triage->newest);

    /* The rows that have waited for their time are read from the sources. */
    if (applier->key.present.ahead.first <= applier->clock.ahead_after &&
        applier->key.present.ahead.first != MOMENT_FUTURE) {
        add_damage(triage, applier->key.present.ahead.first, MOMENT_FUTURE);
        triage->wakes_retired_key |=
            present_is_retired(&applier->key.present) && applier->key.present.ahead.count > 0;
    }
    /* The live rows of a retired key are cut off, and it may have settled what followed. */
    if (triage->wakes_retired_key)
        add_damage(triage, applier->key.present.newest, MOMENT_FUTURE);
    if (applier->monitor->stored.can_repair && needs_replay(triage))
        add_damage(triage, min64(triage->first_time, moment_next(triage->cut)), MOMENT_FUTURE);
    FOR_EACH (damage, triage->damages)
        applier->key.damaged_from = min64(applier->key.damaged_from, damage->from);
    if ((applier->is_gathering || applier_reads_group(applier)) &&
        applier->group->damaged_from != MOMENT_FUTURE)
        add_damage(triage, applier->group->damaged_from, MOMENT_FUTURE);
    /* A replay that goes on to the end takes these rows from the sources too. */
    FOR_EACH (damage, triage->damages)
        damage->from =
            max64(applier_history_from(applier), min64(damage->from, triage->first_time));
    if (triage->damages.count > 0 && triage->first_time < applier->key.present.history_from) {
        const Span stamp = span_exact(triage->first_time, triage->first_time);
        applier_miss(
            applier, -1, NULL,
            (Miss){MISS_LATE, "It came with a correction, just after retention.", .stamp = &stamp});
    }
    if (triage->damages.count > 1)
        join_damages(triage, 0);
}
