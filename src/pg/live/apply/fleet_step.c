#include "pg/live/apply/fleet_step.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/common/extension.h"
#include "pg/live/apply/fleet_roster.h"
#include "pg/live/apply/visit_key.h"
#include "pg/types/datums.h"

/* A group's values settle in steps, since all its keys are stored at each. */
#define SETTLING_STEP USECS_PER_MINUTE
/* They wait for a key that lags for this long at most. Its rows then cost a repair of the group. */
#define LONGEST_WAIT (15 * USECS_PER_MINUTE)
/* A key's oldest checkpoint can lie so many cells before the history. */
#define SPARE_CELLS 3
#define MAX_GATHERINGS 5

typedef struct FleetStep {
    Applier *applier;
    Roster roster;
    int node_count;
    Moment advances_to;
    const char *retired;
    KeyState root; /* This has the shared rows alone, as a group without keys would. */
} FleetStep;

static const char *values_identity(int place, const char *group)
{
    return psprintf("values %d %s", place, group);
}

static void note_present(RosterGroup *group, const KeyPresent *present, const StepClock *clock)
{
    if (present->newest == MOMENT_PAST)
        return;
    const Moment time = present_time(present, clock);
    group->newest = max64(group->newest, present->newest);
    group->latest_present = max64(group->latest_present, time);
    group->live.moves |= present_moves(present, clock);
    if (!present_is_retired(present))
        group->earliest_present = min64(group->earliest_present, time);
}

/* Sets the present and the promise, and has the group gathered again if they have changed. */
static void choose_times(const Applier *applier, RosterGroup *group)
{
    const MonitorRow *stored = &applier->monitor->stored;
    const Duration wait = max64(stored->skew, stored->lateness);
    Moment present = moment_earlier_by(group->latest_present, wait);
    if (!group->live.has_rows)
        present = max64(present, state_present(&group->state).shown);
    const Moment expected = max64(min64(group->earliest_present, group->newest),
                                  moment_add(group->newest, -LONGEST_WAIT));
    const Moment limit = moment_add(moment_earlier_by(expected, wait), -GRACE);
    const Moment promised = !moment_is_finite(limit)
                                ? applier->advanced
                                : moment_previous(moment_round_down(limit, SETTLING_STEP));
    group->must_gather |= present != group->live.present || promised != group->live.promised;
    group->live.present = present;
    group->live.promised = promised;
}

static void find_times(FleetStep *step)
{
    const Applier *applier = step->applier;
    FOR_EACH (group, step->roster.groups) {
        group->newest = group->latest_present = MOMENT_PAST;
        group->earliest_present = MOMENT_FUTURE;
        group->live.moves = false;
    }
    FOR_EACH (member, step->roster.members)
        note_present(member->group, &member->present, &applier->clock);
    FOR_EACH (group, step->roster.groups)
        if (group->is_active)
            choose_times(applier, group);
}

static void open_groups(FleetStep *step)
{
    Applier *applier = step->applier;
    FOR_EACH (group, step->roster.groups) {
        group->must_gather = group->is_active;
        group->live.damaged_from = MOMENT_FUTURE;
        group->live.values = NEW_ARRAY(GroupValues, step->node_count);
        group->live.gatherings = NEW_ARRAY(Gathering, step->node_count);
        for (int place = 0; place < step->node_count && group->is_active; place++)
            group->live.values[place] = group_values_open(
                applier->monitor->stored.id, values_identity(place, group->live.identity));
    }
    /* This is mostly what the visits will find, so that one gathering is enough. */
    applier->clock.finds_rows = step_finds_old_rows(applier->step);
    applier->clock.finds_recent_log =
        applier->step->rebuild && applier->step->rebuild->finds_recent_log;
    FOR_EACH (member, step->roster.members)
        present_note_newest(&member->present, &applier->clock,
                            max64(member->present.newest, member->newest_row));
    find_times(step);
}

static void visit(FleetStep *step, RosterGroup *group, const KeyState *stored, SlotSet processes,
                  const char *const *texts)
{
    Applier *applier = step->applier;
    KeyState state = *stored;
    MemoryContext caller = MemoryContextSwitchTo(applier->key_memory);
    applier_take_template(applier, state.label && group->state.bytes ? &group->state : &step->root);
    applier->loaded_template = group->loaded_template;
    applier->has_shared_turns = group->has_shared_turns;
    applier->group = &group->live;
    applier->clock.group_present = &group->live.present;
    applier->delivery.advances_to = max64(step->advances_to, group->live.promised);
    applier->retires = !applier->is_gathering && texts_are_equal(state.identity, step->retired);
    applier_visit(applier, &state, processes, texts);
    group->loaded_template = applier->loaded_template;
    group->has_shared_turns = applier->has_shared_turns;
    MemoryContextSwitchTo(caller);
    MemoryContextReset(applier->key_memory);
}

/* Unless the values wait for no later row, a damage can change them as far back as its replay. */
static void note_gathered(const FleetStep *step, Member *member)
{
    const KeyVisit *key = &step->applier->key;
    RosterGroup *group = member->group;
    member->present = key->present;
    group->was_purged |= key->was_purged;
    group->first_damage = min64(group->first_damage, key->damaged_from);
    group->needed_from = min64(group->needed_from, tick_of(key->damaged_from));
    for (int place = 0; place < step->node_count; place++) {
        Gathering *gathering = &group->live.gatherings[place];
        if (key->damaged_from != MOMENT_FUTURE && gathering->has_key &&
            !flow_plan_gathers_promptly(step->applier->monitor->spec->flow))
            group->needed_from = min64(group->needed_from, gathering->key_from);
        gathering_end_key(gathering);
    }
}

static void visit_member(FleetStep *step, Member *member, SlotSet processes)
{
    if (step->applier->is_gathering ? !member->group->must_gather : !member->group->is_active)
        return;
    visit(step, member->group, &member->state, processes, member->texts);
    if (step->applier->is_gathering)
        note_gathered(step, member);
}

static void visit_members(FleetStep *step)
{
    RunReader *reader = step->applier->reader;
    run_reader_restart(reader);
    FOR_EACH (member, step->roster.members)
        if (!member->has_rows)
            visit_member(step, member, reader->shared);
    FOR_EACH (place, step->roster.with_rows) {
        run_reader_next_key(reader);
        visit_member(step, &step->roster.members.items[*place], reader->keyed | reader->shared);
    }
}

static Tick known_from(const FleetStep *step, const RosterGroup *group)
{
    Tick known = TICK_PAST;
    for (int place = 0; place < step->node_count; place++)
        known = max64(known, group->live.gatherings[place].known_from);
    return known;
}

/* Returns whether some group must be gathered again. */
static bool gather(FleetStep *step)
{
    bool repeats = false;
    FOR_EACH (group, step->roster.groups) {
        for (int place = 0; place < step->node_count && group->must_gather; place++) {
            host_free(group->live.gatherings[place].changes.items);
            group->live.gatherings[place] = NO_GATHERING;
            group->first_damage = MOMENT_FUTURE;
            group->needed_from =
                step->applier->step->rebuild ? TICK_PAST : group->live.values[place].stored_until;
        }
    }
    visit_members(step);
    FOR_EACH (group, step->roster.groups) {
        group->must_gather &= !step->applier->step->rebuild &&
                              group->live.damaged_from == MOMENT_FUTURE &&
                              group->needed_from < known_from(step, group);
        if (group->must_gather)
            group->live.damaged_from = tick_moment(group->needed_from);
    }
    find_times(step);
    FOR_EACH (group, step->roster.groups)
        repeats |= group->must_gather;
    return repeats;
}

static void check_reach(const FleetStep *step, const RosterGroup *group, Tick from)
{
    const Span stamp = span_exact(group->first_damage, group->first_damage);
    if (group->live.damaged_from != MOMENT_FUTURE &&
        (tick_of(group->first_damage) < from || group->was_purged))
        xact_add_miss(step->applier->step->sink.buffer, xact_tag(),
                      &(Miss){MISS_LATE,
                              psprintf("It dates from %s, and retention has taken rows of its "
                                       "group that a repair needs.",
                                       moment_print(group->first_damage)),
                              .stamp = &stamp});
}

static void find_values(const FleetStep *step, RosterGroup *group)
{
    const Applier *applier = step->applier;
    const History *history = &applier->step->history;
    LiveGroup *live = &group->live;
    const Tick from = max64(group->needed_from, known_from(step, group));
    Tick settled = tick_of(moment_next(live->promised));
    Tick changed_from = TICK_FUTURE;
    if (live->damaged_from == MOMENT_FUTURE && !applier->step->rebuild)
        settled = max64(settled, live->values[0].stored_until);
    for (int place = 0; place < step->node_count; place++)
        settled = min64(settled, live->gatherings[place].settled);
    live->has_settled_more = settled != live->values[0].stored_until;
    check_reach(step, group, from);
    FOR_EACH (node, applier->monitor->spec->flow->nodes) {
        if (node->kind != FLOW_GROUP)
            continue;
        const FlowCell *cell =
            &applier->driver->flow->cells[node - applier->monitor->spec->flow->nodes.items];
        GroupValues *values = &live->values[node->group_place];
        changed_from =
            min64(changed_from, group_values_replace(values, &live->gatherings[node->group_place],
                                                     cell, from, settled));
        if (live->has_settled_more)
            group_values_prune(
                values, moment_add(history->from,
                                   -SPARE_CELLS * history_cell_length(history->monitor->history)));
    }
    live->blank = (GroupSignal){.settled = settled, .frontier = TICK_FUTURE, .last = TICK_PAST};
    /* A new group begins as the root, which may have gone past its first values. */
    live->damaged_from = tick_moment(!group->state.bytes && step->root.bytes ? from : changed_from);
}

static void visit_root(FleetStep *step)
{
    Applier *applier = step->applier;
    const Rebuild *rebuild = applier->step->rebuild;
    KeyState state = step->root;
    applier->group = NULL;
    applier->clock.group_present = NULL;
    applier->delivery.advances_to = step->advances_to;
    applier_take_template(applier, &(KeyState){0});
    if (rebuild ? applier->driver->shared && !rebuild->keys
                : applier->reader->shared || (state.present && state.due <= applier->clock.now))
        applier_visit(applier, &state, applier->reader->shared, NULL);
}

static void remember_groups(const FleetStep *step)
{
    MonitorStep *monitor_step = step->applier->step;
    MemoryContext caller = MemoryContextSwitchTo(monitor_step->memory);
    monitor_step->rebuild->visited_groups = NIL;
    FOR_EACH (group, step->roster.groups)
        monitor_step->rebuild->visited_groups =
            lappend(monitor_step->rebuild->visited_groups,
                    group->live.name ? pstrdup(group->live.name) : NULL);
    MemoryContextSwitchTo(caller);
}

bool fleet_step(Applier *applier, const char *retired)
{
    FleetStep step = {applier,
                      roster_read(applier),
                      applier->monitor->spec->flow->group_node_count,
                      applier->delivery.advances_to,
                      retired,
                      {NO_KEY_IDENTITY}};
    bool has_retired_key = false;
    FOR_EACH (member, step.roster.members)
        if (texts_are_equal(member->state.identity, retired))
            has_retired_key = member->group->is_active = true;
    state_read(applier->table, &step.root);
    applier->root_template = step.root.bytes;
    open_groups(&step);
    applier->is_gathering = true;
    for (int count = 1; gather(&step) && count < MAX_GATHERINGS;)
        count++;
    applier->is_gathering = false;

    run_reader_restart(applier->reader);
    visit_root(&step);
    FOR_EACH (group, step.roster.groups) {
        if (!group->is_active)
            continue;
        find_values(&step, group);
        visit(&step, group, &group->state, applier->reader->shared, NULL);
    }
    visit_members(&step);
    applier->group = NULL;
    applier->clock.group_present = NULL;
    if (applier->step->rebuild)
        remember_groups(&step);
    return has_retired_key;
}

void fleet_forget_other_groups(const Monitor *monitor, List *groups)
{
    ArrayBuildState *kept = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ListCell *cell;
    foreach (cell, groups) {
        const char *identity = group_identity(lfirst(cell));
        for (int place = -1; place < monitor->spec->flow->group_node_count; place++)
            accumArrayResult(
                kept, CStringGetTextDatum(place < 0 ? identity : values_identity(place, identity)),
                false, TEXTOID, CurrentMemoryContext);
    }
    call_as_extension(
        "SELECT predrel._forget_groups($1, $2)", 2, (Oid[]){INT4OID, TEXTARRAYOID},
        (Datum[]){Int32GetDatum(monitor->stored.id), makeArrayResult(kept, CurrentMemoryContext)},
        NULL);
}
