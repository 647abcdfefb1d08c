#include "pg/monitor/monitor.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/monitor/dependencies.h"
#include "pg/monitor/live_table.h"

static List *monitors = NIL;
static bool are_in_use = false; /* by this transaction, which may still hold invalid ones */

static void forget_for_relation(Datum unused, Oid relation)
{
    ListCell *cell;
    foreach (cell, monitors) {
        Monitor *monitor = lfirst(cell);
        /* One with a fault may not know all its relations. */
        if (!OidIsValid(relation) || monitor->fault ||
            list_member_oid(monitor->relations, relation))
            monitor->is_valid = false;
    }
}

static void forget_for_type(Datum unused, int cache, uint32 hash)
{
    ListCell *cell;
    ListCell *type;
    foreach (cell, monitors) {
        Monitor *monitor = lfirst(cell);
        foreach (type, monitor->types)
            monitor->is_valid &= hash != 0 && hash != (uint32)lfirst_int(type);
    }
}

static void forget_all(Datum unused, int cache, uint32 hash)
{
    forget_for_relation(unused, InvalidOid);
}

static void end_use(XactEvent event, void *unused)
{
    ListCell *cell;
    if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE)
        return;
    are_in_use = false;
    /* A fault can be cured by something that no invalidation tells of. */
    foreach (cell, monitors)
        ((Monitor *)lfirst(cell))->is_valid &= ((Monitor *)lfirst(cell))->fault == NULL;
}

static void begin_use(void)
{
    static const int caches[] = {PROCOID, OPEROID, NAMESPACEOID,     AUTHOID,    AUTHMEMROLEMEM,
                                 ENUMOID, COLLOID, CASTSOURCETARGET, TSCONFIGOID};
    static bool is_listening = false;
    ListCell *cell;
    if (!is_listening) {
        CacheRegisterRelcacheCallback(forget_for_relation, 0);
        for (size_t i = 0; i < lengthof(caches); i++)
            CacheRegisterSyscacheCallback(caches[i], forget_all, 0);
        CacheRegisterSyscacheCallback(TYPEOID, forget_for_type, 0);
        RegisterXactCallback(end_use, NULL);
        is_listening = true;
    }
    foreach (cell, monitors) {
        Monitor *monitor = lfirst(cell);
        if (!monitor->is_valid) {
            monitors = foreach_delete_current(monitors, cell);
            SPI_freeplan(monitor->insert);
            SPI_freeplan(monitor->update);
            SPI_freeplan(monitor->withdraw);
            MemoryContextDelete(monitor->context);
        }
    }
    are_in_use = true;
}

static void listen_for_types(Monitor *monitor)
{
    ListCell *cell;
    foreach (cell, dependencies_of(monitor->binding).types) {
        Oid relation = get_typ_typrelid(lfirst_oid(cell));
        monitor->types =
            lappend_int(monitor->types,
                        (int)GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(lfirst_oid(cell))));
        if (OidIsValid(relation))
            monitor->relations = lappend_oid(monitor->relations, relation);
    }
}

static void compile(void *context)
{
    Monitor *monitor = context;
    if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(monitor->owner)))
        RAISE(FAULT_UNKNOWN, "the role that owned the spec no longer exists");
    Spec *spec = spec_from_definition(monitor->name, monitor->definition, monitor->sources);
    spec->settings = monitor->settings;
    monitor->spec = spec;
    monitor->plan = plan_compile(spec->pattern);

    Caller caller = spec_become_owner(spec, monitor->owner);
    PushActiveSnapshot(GetTransactionSnapshot());
    monitor->binding = binding_new(spec);
    listen_for_types(monitor);
    monitor_check(monitor->binding, monitor->plan, monitor->has_triggers);
    if (strcmp(monitor_describe_types(monitor->binding), monitor->stored_types) != 0)
        RAISE(FAULT_INVALID, "the type of a key or an id has changed");
    if (monitor->has_triggers)
        monitor->watched = watch_sources(monitor->binding);
    live_table_prepare(monitor);
    PopActiveSnapshot();
    become_caller(caller);
    monitor->oldest = NEW_ARRAY(Moment, monitor->binding->sources.count);
    for (int i = 0; i < monitor->binding->sources.count; i++)
        monitor->oldest[i] = MOMENT_FUTURE;
}

static Duration duration_column(const TupleTableSlot *row, int column)
{
    return row->tts_isnull[column]
               ? UNBOUNDED
               : duration_from_interval(DatumGetIntervalP(row->tts_values[column]),
                                        "a monitor's setting");
}

static List *pinned_settings(const TupleTableSlot *row)
{
    List *settings = NIL;
    Datum element;
    bool is_null;
    if (row->tts_nvalid <= MONITOR_SETTINGS || row->tts_isnull[MONITOR_SETTINGS] ||
        TupleDescAttr(row->tts_tupleDescriptor, MONITOR_SETTINGS)->atttypid != TEXTARRAYOID)
        return NIL;
    for (ArrayIterator each =
             array_create_iterator(DatumGetArrayTypeP(row->tts_values[MONITOR_SETTINGS]), 0, NULL);
         array_iterate(each, &element, &is_null);)
        settings = lappend(settings, is_null ? pstrdup("") : TextDatumGetCString(element));
    return settings;
}

static void read_settings(Monitor *monitor, const TupleTableSlot *row)
{
    const Datum *values = row->tts_values;
    const ArrayType *sources = DatumGetArrayTypeP(values[MONITOR_SOURCES]);
    monitor->name = TextDatumGetCString(values[MONITOR_SPEC]);
    monitor->id = DatumGetInt32(values[MONITOR_ID]);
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
    monitor->settings = pinned_settings(row);
    monitor->relations = list_make1_oid(row->tts_tableOid);
    for (size_t i = 0;
         i < Min(MAX_SLOTS, (ARR_SIZE(sources) - ARR_DATA_OFFSET(sources)) / sizeof(Oid)); i++) {
        monitor->sources[i] = ((const Oid *)ARR_DATA_PTR(sources))[i];
        monitor->relations = lappend_oid(monitor->relations, monitor->sources[i]);
    }
}

static bool is_among(const Oid *sources, Oid table)
{
    for (int process = 0; process < MAX_SLOTS && OidIsValid(table); process++)
        if (sources[process] == table)
            return true;
    return false;
}

bool monitor_reads(const Monitor *monitor, Oid table)
{
    return is_among(monitor->sources, table);
}

/* It follows from the other monitors as they are now, so it is not stored. A circle is cut
 * anywhere. */
static int find_depth(Monitor *monitor, List *all)
{
    ListCell *cell;
    if (monitor->depth > 0)
        return monitor->depth;
    check_stack_depth();
    monitor->depth = 1;
    foreach (cell, all) {
        if (monitor_reads(monitor, ((Monitor *)lfirst(cell))->live_table)) {
            int upstream = find_depth(lfirst(cell), all);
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
    for (const TupleTableSlot *row; (row = own_scan_next(&scan));) {
        Monitor *monitor = NEW(Monitor);
        read_settings(monitor, row);
        monitor->live_table = live_table_find(monitor->name);
        all = lappend(all, monitor);
    }
    own_scan_end(&scan);
    own_table_close(&table);
    foreach (cell, all)
        find_depth(lfirst(cell), all);
    list_sort(all, compare_monitors);
    return all;
}

bool monitor_would_loop(const char *name, const Oid *sources)
{
    List *all = monitor_list();
    List *downstream = list_make1_oid(live_table_find(name));
    ListCell *cell;
    /* The list grows while it is walked. */
    for (int i = 0; i < list_length(downstream); i++) {
        if (is_among(sources, list_nth_oid(downstream, i)))
            return true;
        foreach (cell, all) {
            const Monitor *other = lfirst(cell);
            if (monitor_reads(other, list_nth_oid(downstream, i)) && strcmp(other->name, name) != 0)
                downstream = list_append_unique_oid(downstream, other->live_table);
        }
    }
    return false;
}

static bool reads_a_live_table(const Monitor *monitor)
{
    Oid schema = get_namespace_oid("predrel_live", false);
    ListCell *cell;
    foreach (cell, monitor->relations)
        if (get_rel_namespace(lfirst_oid(cell)) == schema)
            return true;
    return false;
}

static Monitor *load(const TupleTableSlot *row)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "predrel monitor", ALLOCSET_START_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(context);
    Monitor *monitor = NEW(Monitor);
    *monitor = (Monitor){context, true};
    read_settings(monitor, row);
    /* It is listed before it compiles, to be told of changes meanwhile. */
    MemoryContextSwitchTo(TopMemoryContext);
    monitors = lappend(monitors, monitor);
    MemoryContextSetParent(context, TopMemoryContext);

    PG_TRY();
    {
        MemoryContextSwitchTo(caller);
        find_depth(monitor, reads_a_live_table(monitor) ? monitor_list() : NIL);
        MemoryContextSwitchTo(context);
        const ErrorData *error = attempt(compile, monitor);
        monitor->fault = error ? error->message : NULL;
    }
    PG_CATCH();
    {
        monitor->is_valid = false;
        PG_RE_THROW();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(caller);
    return monitor;
}

Monitor *monitor_find(const char *name)
{
    ListCell *cell;
    if (!are_in_use)
        begin_use();
    foreach (cell, monitors) {
        Monitor *monitor = lfirst(cell);
        if (monitor->is_valid && strcmp(monitor->name, name) == 0)
            return monitor;
    }
    /* This transaction may have dropped the extension. */
    if (!OidIsValid(get_namespace_oid("predrel", true)))
        return NULL;
    OwnTable table = own_table_open(TABLE_MONITOR, AccessShareLock);
    OwnScan scan = own_scan_begin(&table, NULL, 1, (Datum[]){CStringGetTextDatum(name)});
    const TupleTableSlot *row = own_scan_next(&scan);
    Monitor *monitor = row ? load(row) : NULL;
    own_scan_end(&scan);
    own_table_close(&table);
    return monitor;
}

Monitor *monitor_require(const char *name)
{
    Monitor *monitor = monitor_find(name);
    if (!monitor) {
        spec_load(name);
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("spec \"%s\" has no monitor", name),
                errhint("Start one with predrel.monitor."));
    }
    if (!has_privs_of_role(GetUserId(), monitor->owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be owner of spec \"%s\"", name),
                errhint("The owner can let others in through a SECURITY DEFINER function."));
    if (monitor->fault)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the monitor of spec \"%s\" cannot run: %s", name, monitor->fault),
                errhint("Correct that, then call predrel.refresh."));
    return monitor;
}
