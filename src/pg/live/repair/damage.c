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
static void join_damages(Survey *survey, Wide gap)
{
    int kept = 0;
    host_sort(survey->damages.items, survey->damages.count, sizeof(Damage), compare_damages, NULL);
    FOR_EACH (damage, survey->damages) {
        Damage *last = &survey->damages.items[Max(0, kept - 1)];
        if (kept > 0 && moment_difference(damage->from, last->through) <= gap)
            last->through = max64(last->through, damage->through);
        else
            survey->damages.items[kept++] = *damage;
    }
    survey->damages.count = kept;
}

static void add_damage(Survey *survey, Moment from, Moment through)
{
    if (survey->damages.count == MAX_DAMAGES)
        for (Wide gap = 1; survey->damages.count > MAX_DAMAGES / 2; gap *= 4)
            join_damages(survey, gap);
    PUSH(survey->damages) = (Damage){from, through};
}

bool survey_admits(void *context, int process, const Row *row)
{
    const Survey *survey = context;
    return !(row->flags & (ROW_CORRECTS | ROW_DELETED | ROW_DIFFERS)) &&
           row_time(row) >= survey->admits[process] &&
           row->span.start_lo <= survey->applier->clock.ahead_after;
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

static void survey_row(void *context, const Row *row)
{
    Survey *survey = context;
    Applier *applier = survey->applier;
    const Moment history_from = applier_history_from(applier);
    const Moment time = row_time(row);
    const bool is_reading = spec_process(applier->monitor->spec, survey->process)->shaping.readings;
    if ((row->flags & ROW_DELETED) && (survey->purged & SLOT_BIT(survey->process)))
        return;
    if (!(row->flags & (ROW_CORRECTS | ROW_DELETED | ROW_DIFFERS))) {
        if (row->flags & ROW_FINISHES ? row->span.start_lo > applier->clock.ahead_after
                                      : applier_holds_back(applier, survey->process, row))
            return;
        survey->wakes_retired_key |= present_is_retired(&applier->present) &&
                                     time > applier->present.newest && time != MOMENT_FUTURE &&
                                     !(applier->driver->shared & SLOT_BIT(survey->process));
    }
    if (survey_admits(survey, survey->process, row)) {
        survey->first_time = min64(survey->first_time, time);
        survey->lagging += row->span.start_lo <= survey->cut;
        survey->newest = max64(survey->newest, row->span.start_lo);
        return;
    }
    if (row->flags & ROW_DIFFERS) {
        if (time < history_from)
            applier_miss(
                applier, survey->process, row,
                (Miss){MISS_LATE,
                       psprintf("Rows from about %s came, changed or were purged unread, and the "
                                "history begins at %s.",
                                moment_print(time), moment_print(history_from)),
                       .hint = "Call predrel.refresh. Leave less than history minus poll between "
                               "two calls of predrel.advance."});
        add_damage(survey, max64(time, history_from), MOMENT_FUTURE);
        return;
    }
    if (time < history_from && !can_leave_without_trace(applier, survey->process, row))
        applier_miss(applier, survey->process, row,
                     (Miss){row->flags & (ROW_CORRECTS | ROW_DELETED) ? MISS_UPDATED : MISS_LATE,
                            psprintf("It dates from %s, and the history begins at %s.",
                                     moment_print(time), moment_print(history_from)),
                            .hint = "To use such rows, call predrel.refresh with since. Without "
                                    "since, it leaves them out."});
    if (time >= history_from || (row->flags & ROW_DELETED))
        add_damage(survey, max64(time, history_from),
                   row->flags & ROW_FINISHES ? MOMENT_FUTURE
                   : is_reading              ? time
                                             : max64(row->span.end_hi, history_from));
}

/* A key's first checkpoints cannot be made from its own rows alone, if it shares others. */
static bool needs_replay(const Survey *survey)
{
    Applier *applier = survey->applier;
    const KeyState *state = applier->state;
    if (survey->lagging > MAX_LAGGING_ROWS || applier->maintenance->distrusts_rows)
        return survey->newest != MOMENT_PAST;
    return applier->driver->shared && state->label &&
           milestones_have_passed(applier, survey->first_time) &&
           !checkpoint_before(&applier->checkpoints, state->identity, survey->first_time).state;
}

void survey_rows(Survey *survey, Applier *applier)
{
    const Delivery *delivery = &applier->delivery;
    LiveDriver *driver = applier->driver;
    History *history = &applier->maintenance->history;
    survey->applier = applier;
    survey->first_admitted = survey->first_time = MOMENT_FUTURE;
    survey->newest = MOMENT_PAST;
    survey->cut = live_cut(driver);
    FOR_SLOTS (process, driver->sources) {
        const Moment admits = live_admits(driver, (int)process, delivery->advanced);
        survey->first_admitted = min64(survey->first_admitted, admits);
        survey->admits[process] = max64(admits, history->from);
    }
    FOR_SLOTS (process, delivery->processes) {
        survey->process = (int)process;
        row_reader_walk(delivery->rows, (int)process,
                        driver->pattern->processes.items[process].shaping.readings, survey_row,
                        survey);
    }
    if (survey->newest > survey->cut)
        history_note(history, survey->newest);

    /* The rows that have waited for their time are read from the sources. */
    if (applier->present.ahead.first <= applier->clock.ahead_after &&
        applier->present.ahead.first != MOMENT_FUTURE) {
        add_damage(survey, applier->present.ahead.first, MOMENT_FUTURE);
        survey->wakes_retired_key |=
            present_is_retired(&applier->present) && applier->present.ahead.count > 0;
    }
    if (needs_replay(survey))
        add_damage(survey, min64(survey->first_time, moment_next(survey->cut)), MOMENT_FUTURE);
    /* A replay that goes on to the end takes these rows from the sources too. */
    FOR_EACH (damage, survey->damages)
        damage->from =
            max64(applier_history_from(applier), min64(damage->from, survey->first_time));
    if (survey->damages.count > 0 && survey->first_time < applier->present.history_from) {
        const Span stamp = span_exact(survey->first_time, survey->first_time);
        applier_miss(
            applier, -1, NULL,
            (Miss){MISS_LATE, "It came with a correction, just after retention.", .stamp = &stamp});
    }
    if (survey->damages.count > 1)
        join_damages(survey, 0);
}
