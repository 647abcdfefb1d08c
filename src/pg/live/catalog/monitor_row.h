/* The rows of predrel._monitor. Reading them locks no source and runs none of the owner's code. */
#pragma once

#include "pg/catalog/spec.h"
#include "pg/common/own_table.h"

typedef struct MonitorRow {
    const char *name;
    int32 id;
    Oid table; /* This is predrel._monitor. */
    Oid owner;
    Duration lateness;
    Duration skew;  /* or UNBOUNDED */
    Duration delay; /* or UNBOUNDED */
    bool is_queued;
    bool has_triggers;
    bool notifies;
    bool was_restored;
    bool can_repair; /* This is true for predrel.maintain, and false for predrel.monitor. */
    Duration history;
    Duration max_future; /* or UNBOUNDED */
    Duration poll;       /* or UNBOUNDED */
    bool keeps_changes;
    bool has_clock;
    Oid sources[MAX_SLOTS]; /* by process; InvalidOid for a formula */
    Jsonb *definition;
    Jsonb *tags;    /* tags.h explains this. It can be NULL. */
    Jsonb *streams; /* plain_streams.h explains this. It can be NULL. */
    int32
        wakings; /* Writers skip no row for a key that fell asleep when this was another number. */
    const char *stored_types; /* monitor_describe_types, when the state was made */
    List *settings;
    Oid live_table; /* whatever has its name, or InvalidOid */
    int depth;      /* more than that of any monitor whose live table it reads */
} MonitorRow;

/* Returns all but the depth, or NULL if the spec has no monitor. */
MonitorRow *monitor_row_find(const char *name);
int32 monitor_row_wakings(const TupleTableSlot *row);
/* Sets and returns it, from the others as they are now. A circle is cut anywhere. */
int monitor_find_depth(MonitorRow *monitor, List *all);
/* Returns all monitors, by depth and name, without their settings and most live tables. */
List *monitor_list(void);
bool has_live_table_among(const Oid *sources);
bool monitor_reads(const MonitorRow *monitor, Oid table);
/* Returns the processes that have this table as their source, of those with or without a stamp. */
SlotSet monitor_processes_of(const MonitorRow *monitor, Oid table, bool have_stamp);
/* Whether rows of the spec's own live table would come back to it, through these sources. */
bool monitor_would_loop(const char *name, const Oid *sources);

/* A key sleeps only under the default settings, with which each commit shows its newest row. */
static inline bool monitor_can_sleep(const MonitorRow *monitor)
{
    return monitor->can_repair && monitor->has_triggers && !monitor->is_queued &&
           monitor->lateness == 0 && monitor->skew == 0 && monitor->delay == UNBOUNDED;
}

/* The order in which a commit takes their locks. */
static inline int monitor_compare(const MonitorRow *a, const MonitorRow *b)
{
    return a->depth != b->depth ? a->depth - b->depth : strcmp(a->name, b->name);
}
