#include "pg/live/apply/fleet_roster.h"

#include "lib/qunique.h"

#include "pg/live/apply/visit_key.h"
#include "pg/live/store/asset_copy.h"

static int compare_members(const void *a, const void *b, void *unused)
{
    return strcmp(((const Member *)a)->state.identity, ((const Member *)b)->state.identity);
}

static int compare_groups(const void *a, const void *b, void *unused)
{
    return compare_texts_or_null(((const RosterGroup *)a)->live.name,
                                 ((const RosterGroup *)b)->live.name);
}

static void list_stored_keys(Applier *applier, Roster *roster)
{
    KeyState state;
    state_begin_scan(applier->table);
    while (state_next_unwritten(applier->table, &state))
        if (state.label)
            PUSH(roster->members) = (Member){state, .newest_row = MOMENT_PAST};
    host_sort(roster->members.items, roster->members.count, sizeof(Member), compare_members, NULL);
}

static void list_keys_with_rows(Applier *applier, Roster *roster)
{
    RunReader *reader = applier->reader;
    const int stored = roster->members.count;
    while (run_reader_next_key(reader)) {
        const Member new = {applier_current_key(applier), .newest_row = MOMENT_PAST};
        Member *member =
            bsearch_arg(&new, roster->members.items, stored, sizeof(Member), compare_members, NULL);
        if (!member)
            *(member = &PUSH(roster->members)) = new;
        const KeyPresent present = state_present(&member->state);
        member->has_rows = true;
        FOR_SLOTS (process, reader->keyed) {
            const Moment last = run_reader_extent(reader, (int)process).last;
            if (last <= present_takes_until(&present, &applier->clock))
                member->newest_row = max64(member->newest_row, last);
        }
        PUSH(roster->with_rows) = (int)(member - roster->members.items);
    }
}

static RosterGroup *find_group(const Roster *roster, const char *name)
{
    return bsearch_arg(&(RosterGroup){{name}}, roster->groups.items, roster->groups.count,
                       sizeof(RosterGroup), compare_groups, NULL);
}

static bool is_due(const Applier *applier, const KeyState *state)
{
    return state->present && state->due <= applier->clock.now;
}

/* A rebuild can name a group that has lost its last key. */
static void list_groups(Applier *applier, Roster *roster, List *named)
{
    ListCell *cell;
    FOR_EACH (member, roster->members) {
        member->texts = applier_find_attributes(applier, member->state.identity);
        const char *name = asset_group(applier->monitor->spec, member->texts);
        if (roster->groups.count == 0 || !texts_are_equal(LAST(roster->groups).live.name, name))
            PUSH(roster->groups) = (RosterGroup){{name}};
    }
    foreach (cell, named)
        PUSH(roster->groups) = (RosterGroup){{lfirst(cell)}};
    host_sort(roster->groups.items, roster->groups.count, sizeof(RosterGroup), compare_groups,
              NULL);
    roster->groups.count = (int)qunique_arg(roster->groups.items, roster->groups.count,
                                            sizeof(RosterGroup), compare_groups, NULL);
    FOR_EACH (group, roster->groups) {
        group->live.identity = group->state.identity = group_identity(group->live.name);
        state_read(applier->table, &group->state);
        group->live.newest_taken = state_present(&group->state).newest;
    }
}

Roster roster_read(Applier *applier)
{
    const Rebuild *rebuild = applier->step->rebuild;
    const bool has_shared_rows = applier->reader->shared != 0;
    Roster roster = {0};
    ListCell *cell;
    list_stored_keys(applier, &roster);
    list_keys_with_rows(applier, &roster);
    list_groups(applier, &roster, rebuild ? rebuild->groups : NIL);
    FOR_EACH (group, roster.groups) {
        group->live.has_rows = has_shared_rows;
        group->is_active = rebuild ? !rebuild->keys
                                   : has_shared_rows || is_due(applier, &group->state) ||
                                         applier->delivery.advances_to != MOMENT_PAST;
    }
    foreach (cell, rebuild ? rebuild->groups : NIL)
        find_group(&roster, lfirst(cell))->is_active = true;
    FOR_EACH (member, roster.members) {
        RosterGroup *group = member->group =
            find_group(&roster, asset_group(applier->monitor->spec, member->texts));
        member->present = state_present(&member->state);
        group->live.newest_taken = max64(group->live.newest_taken, member->present.newest);
        group->live.has_rows |= member->has_rows || is_due(applier, &member->state);
        group->is_active |= !rebuild && group->live.has_rows;
    }
    return roster;
}
