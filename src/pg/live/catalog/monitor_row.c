#include "pg/live/catalog/monitor_row.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "pg/catalog/definition.h"
#include "pg/live/catalog/live_table.h"
#include "pg/live/catalog/pinned_settings.h"

/* predrel.monitor has no argument for it. Only a refresh goes back. */
#define PLAIN_HISTORY (7 * USECS_PER_DAY)

static Duration duration_column(const TupleTableSlot *row, int column)
{
    return row->tts_isnull[column]
               ? UNBOUNDED
               : duration_from_interval(DatumGetIntervalP(row->tts_values[column]),
                                        "a monitor's setting");
}

/* Rows are queued even before an update has added the column. */
static bool has_value(const TupleTableSlot *row, int column, Oid type)
{
    return row->tts_nvalid > column && !row->tts_isnull[column] &&
           TupleDescAttr(row->tts_tupleDescriptor, column)->atttypid == type;
}

int32 monitor_row_wakings(const TupleTableSlot *row)
{
    return has_value(row, MONITOR_WAKINGS, INT4OID)
               ? DatumGetInt32(row->tts_values[MONITOR_WAKINGS])
               : 0;
}

static MonitorRow *read_row(const TupleTableSlot *row)
{
    MonitorRow *monitor = NEW(MonitorRow);
    const Datum *values = row->tts_values;
    const ArrayType *sources = DatumGetArrayTypeP(values[MONITOR_SOURCES]);
    monitor->name = TextDatumGetCString(values[MONITOR_SPEC]);
    monitor->id = DatumGetInt32(values[MONITOR_ID]);
    monitor->table = row->tts_tableOid;
    monitor->owner = DatumGetObjectId(values[MONITOR_OWNER]);
    monitor->definition = DatumGetJsonbPCopy(values[MONITOR_DEFINITION]);
    monitor->stored_types = TextDatumGetCString(values[MONITOR_TYPES]);
    monitor->lateness = duration_column(row, MONITOR_LATENESS);
    monitor->skew = duration_column(row, MONITOR_SKEW);
    monitor->delay = duration_column(row, MONITOR_DELAY);
    monitor->is_queued = DatumGetBool(values[MONITOR_QUEUED]);
    monitor->has_triggers = DatumGetBool(values[MONITOR_TRIGGERS]);
    monitor->notifies = DatumGetBool(values[MONITOR_NOTIFY]);
    monitor->was_restored = DatumGetBool(values[MONITOR_RESTORED]);
    if (has_value(row, MONITOR_TAGS, JSONBOID))
        monitor->tags = DatumGetJsonbPCopy(values[MONITOR_TAGS]);
    if (has_value(row, MONITOR_STREAMS, JSONBOID))
        monitor->streams = DatumGetJsonbPCopy(values[MONITOR_STREAMS]);
    monitor->wakings = monitor_row_wakings(row);
    monitor->can_repair = has_value(row, MONITOR_HISTORY, INTERVALOID);
    monitor->history = PLAIN_HISTORY;
    monitor->poll = monitor->max_future = UNBOUNDED;
    if (monitor->can_repair) {
        monitor->history = duration_column(row, MONITOR_HISTORY);
        monitor->max_future = duration_column(row, MONITOR_MAX_FUTURE);
        monitor->poll = duration_column(row, MONITOR_POLL);
        monitor->keeps_changes = DatumGetBool(values[MONITOR_CHANGES]);
        monitor->has_clock =
            has_value(row, MONITOR_CLOCK, BOOLOID) && DatumGetBool(values[MONITOR_CLOCK]);
    }
    memcpy(monitor->sources, ARR_DATA_PTR(sources),
           Min(sizeof(monitor->sources), ARR_SIZE(sources) - ARR_DATA_OFFSET(sources)));
    return monitor;
}

MonitorRow *monitor_row_find(const char *name)
{
    OwnTable table = own_table_open(TABLE_MONITOR, AccessShareLock);
    OwnScan scan = own_scan_begin(&table, NULL, 1, (Datum[]){CStringGetTextDatum(name)});
    const TupleTableSlot *row = own_scan_next(&scan);
    MonitorRow *monitor = row ? read_row(row) : NULL;
    if (monitor)
        monitor->live_table = live_table_find(name);
    if (monitor && has_value(row, MONITOR_SETTINGS, TEXTARRAYOID))
        monitor->settings = pinned_settings_read(row->tts_values[MONITOR_SETTINGS]);
    own_scan_end(&scan);
    own_table_close(&table);
    return monitor;
}

static bool is_among(const Oid *sources, Oid table)
{
    for (int process = 0; process < MAX_SLOTS && OidIsValid(table); process++)
        if (sources[process] == table)
            return true;
    return false;
}

bool monitor_reads(const MonitorRow *monitor, Oid table)
{
    return is_among(monitor->sources, table);
}

bool has_live_table_among(const Oid *sources)
{
    const Oid schema = get_namespace_oid("predrel_live", false);
    for (int process = 0; process < MAX_SLOTS; process++)
        if (OidIsValid(sources[process]) && get_rel_namespace(sources[process]) == schema)
            return true;
    return false;
}

/* A list of monitors looks up only the live tables that it needs, and each only once. */
static Oid live_table_of(MonitorRow *listed)
{
    if (!OidIsValid(listed->live_table))
        listed->live_table = live_table_find(listed->name);
    return listed->live_table;
}

int monitor_find_depth(MonitorRow *monitor, List *all)
{
    ListCell *cell;
    if (monitor->depth > 0)
        return monitor->depth;
    check_stack_depth();
    monitor->depth = 1;
    if (!has_live_table_among(monitor->sources))
        return monitor->depth;
    foreach (cell, all) {
        if (monitor_reads(monitor, live_table_of(lfirst(cell)))) {
            int upstream = monitor_find_depth(lfirst(cell), all);
            monitor->depth = Max(monitor->depth, upstream + 1);
        }
    }
    return monitor->depth;
}

static int compare_monitors(const ListCell *a, const ListCell *b)
{
    return monitor_compare(lfirst(a), lfirst(b));
}

List *monitor_list(void)
{
    List *all = NIL;
    ListCell *cell;
    OwnTable table = own_table_open(TABLE_MONITOR, AccessShareLock);
    OwnScan scan = own_scan_begin(&table, NULL, 0, NULL);
    for (const TupleTableSlot *row; (row = own_scan_next(&scan));)
        all = lappend(all, read_row(row));
    own_scan_end(&scan);
    own_table_close(&table);
    foreach (cell, all)
        monitor_find_depth(lfirst(cell), all);
    list_sort(all, compare_monitors);
    return all;
}

bool monitor_would_loop(const char *name, const Oid *sources)
{
    if (!has_live_table_among(sources))
        return false;
    List *all = monitor_list();
    List *downstream = list_make1_oid(live_table_find(name));
    ListCell *cell;
    /* The list grows while it is walked. */
    for (int i = 0; i < list_length(downstream); i++) {
        if (is_among(sources, list_nth_oid(downstream, i)))
            return true;
        foreach (cell, all) {
            MonitorRow *other = lfirst(cell);
            if (monitor_reads(other, list_nth_oid(downstream, i)) && strcmp(other->name, name) != 0)
                downstream = list_append_unique_oid(downstream, live_table_of(other));
        }
    }
    return false;
}

SlotSet monitor_processes_of(const MonitorRow *monitor, Oid table, bool have_stamp)
{
    const Fields definition = {&monitor->definition->root, "a spec"};
    SlotSet processes = 0;
    for (int process = 0; process < MAX_SLOTS; process++) {
        JsonbContainer *row = monitor->sources[process] == table
                                  ? fields_list_item(&definition, "processes", process)
                                  : NULL;
        if (row && (fields_value(&(Fields){row}, "stamp") != NULL) == have_stamp)
            processes |= SLOT_BIT(process);
    }
    return processes;
}
