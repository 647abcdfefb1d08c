#include "pg/live/monitor.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "pg/live/live_table.h"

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
    static const int caches[] = {PROCOID, OPEROID, NAMESPACEOID, AUTHOID, AUTHMEMROLEMEM};
    static bool is_listening = false;
    ListCell *cell;
    if (!is_listening) {
        CacheRegisterRelcacheCallback(forget_for_relation, 0);
        for (size_t i = 0; i < lengthof(caches); i++)
            CacheRegisterSyscacheCallback(caches[i], forget_all, 0);
        RegisterXactCallback(end_use, NULL);
        is_listening = true;
    }
    foreach (cell, monitors) {
        Monitor *monitor = lfirst(cell);
        if (!monitor->is_valid) {
            monitors = foreach_delete_current(monitors, cell);
            SPI_freeplan(monitor->insert);
            SPI_freeplan(monitor->update);
            MemoryContextDelete(monitor->context);
        }
    }
    are_in_use = true;
}

HeapTuple monitor_read_row(Relation table, const char *name)
{
    ScanKeyData key;
    ScanKeyInit(&key, MONITOR_SPEC, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(name));
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    SysScanDesc scan =
        systable_beginscan(table, extension_relation("_monitor_pkey"), true, snapshot, 1, &key);
    HeapTuple row = systable_getnext(scan);
    row = row ? heap_copytuple(row) : NULL;
    systable_endscan(scan);
    UnregisterSnapshot(snapshot);
    return row;
}

typedef struct Compilation {
    Monitor *monitor;
    Datum values[MONITOR_RESTORED + 1]; /* by column number */
    bool nulls[MONITOR_RESTORED + 1];
} Compilation;

static void compile(void *context)
{
    const Compilation *compilation = context;
    Monitor *monitor = compilation->monitor;
    if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(monitor->owner)))
        RAISE(FAULT_UNKNOWN, "the role that owned the spec no longer exists");
    monitor->spec = spec_from_definition(
        monitor->name, DatumGetJsonbPCopy(compilation->values[MONITOR_DEFINITION]),
        monitor->sources);
    monitor->plan = plan_compile(monitor->spec->pattern);

    Caller caller = become_role(monitor->owner, monitor->spec);
    PushActiveSnapshot(GetTransactionSnapshot());
    monitor->binding = binding_new(monitor->spec);
    monitor_check(monitor->binding, monitor->plan, monitor->has_triggers);
    if (strcmp(monitor_describe_types(monitor->binding),
               TextDatumGetCString(compilation->values[MONITOR_TYPES])) != 0)
        RAISE(FAULT_INVALID, "the type of a key or an id has changed");
    if (monitor->has_triggers)
        monitor->watched = watch_sources(monitor->binding);
    live_table_prepare(monitor);
    PopActiveSnapshot();
    become_caller(caller);
}

static Duration duration_column(const Compilation *compilation, int column)
{
    return compilation->nulls[column]
               ? UNBOUNDED
               : duration_from_interval(DatumGetIntervalP(compilation->values[column]),
                                        "a monitor's setting");
}

static void read_settings(Monitor *monitor, const Compilation *compilation)
{
    const Datum *values = compilation->values;
    const ArrayType *sources = DatumGetArrayTypeP(values[MONITOR_SOURCES]);
    monitor->id = DatumGetInt32(values[MONITOR_ID]);
    monitor->owner = DatumGetObjectId(values[MONITOR_OWNER]);
    monitor->lateness = duration_column(compilation, MONITOR_LATENESS);
    monitor->skew = duration_column(compilation, MONITOR_SKEW);
    monitor->delay = duration_column(compilation, MONITOR_DELAY);
    monitor->is_queued = DatumGetBool(values[MONITOR_QUEUED]);
    monitor->has_triggers = DatumGetBool(values[MONITOR_TRIGGERS]);
    monitor->notifies = DatumGetBool(values[MONITOR_NOTIFY]);
    monitor->was_restored = DatumGetBool(values[MONITOR_RESTORED]);
    monitor->depth = DatumGetInt32(values[MONITOR_DEPTH]);
    for (size_t i = 0;
         i < Min(MAX_SLOTS, (ARR_SIZE(sources) - ARR_DATA_OFFSET(sources)) / sizeof(Oid)); i++) {
        monitor->sources[i] = ((const Oid *)ARR_DATA_PTR(sources))[i];
        monitor->relations = lappend_oid(monitor->relations, monitor->sources[i]);
    }
}

static Monitor *load(const char *name, Relation table, HeapTuple row)
{
    MemoryContext context =
        AllocSetContextCreate(TopMemoryContext, "predrel monitor", ALLOCSET_START_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(context);
    Monitor *monitor = NEW(Monitor);
    Compilation compilation = {monitor};
    /* It is listed at once, to be told of changes while it compiles. */
    *monitor = (Monitor){context, true, list_make1_oid(RelationGetRelid(table)), pstrdup(name)};
    MemoryContextSwitchTo(TopMemoryContext);
    monitors = lappend(monitors, monitor);
    MemoryContextSwitchTo(context);

    PG_TRY();
    {
        heap_deform_tuple(row, RelationGetDescr(table), compilation.values + 1,
                          compilation.nulls + 1);
        read_settings(monitor, &compilation);
        const ErrorData *error = attempt(compile, &compilation);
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
    Relation table = table_open(extension_relation("_monitor"), AccessShareLock);
    HeapTuple row = monitor_read_row(table, name);
    Monitor *monitor = row ? load(name, table, row) : NULL;
    table_close(table, AccessShareLock);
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
