/* Lists a monitor's keys and their groups, for one step. */
#pragma once

#include "pg/live/repair/applier.h"

typedef struct RosterGroup {
    LiveGroup live;
    KeyState state;
    LiveDriver *loaded_template;
    bool has_shared_turns;
    bool is_active; /* The step visits it. */
    bool must_gather;
    bool was_purged;
    Moment first_damage; /* This is the earliest time that a row has damaged. */
    Tick needed_from;    /* The values can differ from the stored ones from here on. */
    /* These are over the presents of its keys. */
    Moment newest;
    Moment earliest_present;
    Moment latest_present;
} RosterGroup;

typedef struct Member {
    KeyState state; /* A visit takes a copy of this. */
    const char **texts;
    RosterGroup *group;
    bool has_rows;
    Moment newest_row; /* This is the latest start of those that do not wait for the clock. */
    KeyPresent present;
} Member;

typedef struct Roster {
    VECTOR(Member) members;
    VECTOR(int) with_rows; /* These are places among the members, in the order of the reader. */
    VECTOR(RosterGroup) groups;
} Roster;

/* It uses up the applier's reader. */
Roster roster_read(Applier *applier);

/* No key has such an identity. `name` may be NULL. */
static inline const char *group_identity(const char *name)
{
    return psprintf("group%s", name ? key_identity_of_text(name) : "");
}
