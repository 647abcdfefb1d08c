#include "pg/live/catalog/monitor.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/common/extension.h"
#include "pg/common/invalidation.h"
#include "pg/live/catalog/dependencies.h"
#include "pg/live/catalog/eligibility.h"
#include "pg/live/catalog/readers.h"
#include "pg/rows/evaluator.h"

/* A writer that gives up costs a rebuild, so it outwaits a vacuum that truncates a source. */
#define SOURCE_PATIENCE_MS 200
/* Of the monitors whose keys sleep, about so many stay compiled. */
#define KEPT_SLEEPERS 128

typedef struct NamedMonitor {
    NameData name;
    Monitor *monitor; /* This is the newest version. */
} NamedMonitor;

static List *monitors = NIL;
static HTAB *by_name = NULL;
static bool are_in_use = false; /* This transaction may still hold invalid ones. */
static bool some_are_invalid = false;
static int64 uses = 0;
static int loads_since_review = 0;

static void invalidate(Monitor *monitor)
{
    monitor->is_valid = false;
    some_are_invalid = true;
}

static void forget_for_relation(Datum unused, Oid relation)
{
    ListCell *cell;
    foreach (cell, monitors) {
        Monitor *monitor = lfirst(cell);
        /* One with a fault may not know all its relations. */
        if (!OidIsValid(relation) || monitor->fault ||
            list_member_oid(monitor->relations, relation))
            invalidate(monitor);
    }
}

static void forget_for_type(Datum unused, int cache, uint32 hash)
{
    ListCell *cell;
    ListCell *type;
    foreach (cell, monitors) {
        Monitor *monitor = lfirst(cell);
        foreach (type, monitor->types)
            if (hash == 0 || hash == (uint32)lfirst_int(type))
                invalidate(monitor);
    }
}

static void forget_all(Datum unused, int cache, uint32 hash)
{
    forget_for_relation(unused, InvalidOid);
}

static void end_use(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
        are_in_use = false;
}

/* A fault can be cured by something that no invalidation tells of, so it lasts one transaction. */
static void free_invalid_monitors(void)
{
    ListCell *cell;
    foreach (cell, monitors) {
        Monitor *monitor = lfirst(cell);
        if (monitor->is_valid && !monitor->fault)
            continue;
        const NamedMonitor *named = hash_search(by_name, monitor->stored.name, HASH_FIND, NULL);
        if (named && named->monitor == monitor)
            hash_search(by_name, monitor->stored.name, HASH_REMOVE, NULL);
        monitors = foreach_delete_current(monitors, cell);
        live_table_release(&monitor->live);
        MemoryContextDelete(monitor->context);
    }
    some_are_invalid = false;
}

static int compare_last_uses(const ListCell *a, const ListCell *b)
{
    return compare64(((Monitor *)lfirst(b))->last_use, ((Monitor *)lfirst(a))->last_use);
}

static void invalidate_old_sleepers(void)
{
    int sleepers = 0;
    ListCell *cell;
    list_sort(monitors, compare_last_uses);
    foreach (cell, monitors)
        if (!((Monitor *)lfirst(cell))->is_needed_soon && ++sleepers > KEPT_SLEEPERS)
            invalidate(lfirst(cell));
    loads_since_review = 0;
}

static void begin_use(void)
{
    static const int caches[] = {PROCOID, OPEROID, NAMESPACEOID,     AUTHOID,    AUTHMEMROLEMEM,
                                 ENUMOID, COLLOID, CASTSOURCETARGET, TSCONFIGOID};
    if (!by_name) {
        by_name = hash_create("predrel monitors", 16,
                              &(HASHCTL){.keysize = NAMEDATALEN, .entrysize = sizeof(NamedMonitor)},
                              HASH_ELEM | HASH_STRINGS);
        listen_for_relations(forget_for_relation);
        for (size_t i = 0; i < lengthof(caches); i++)
            CacheRegisterSyscacheCallback(caches[i], forget_all, 0);
        CacheRegisterSyscacheCallback(TYPEOID, forget_for_type, 0);
        RegisterXactCallback(end_use, NULL);
    }
    if (loads_since_review > KEPT_SLEEPERS / 8)
        invalidate_old_sleepers();
    if (some_are_invalid)
        free_invalid_monitors();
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

/* No setting changes their text. */
static bool is_plain_type(const ValueType *type)
{
    return !type || type->class == VALUE_INTEGER || type->oid == TEXTOID ||
           type->oid == VARCHAROID || type->oid == UUIDOID;
}

static bool is_impersonal(const Monitor *monitor)
{
    const Binding *binding = monitor->binding;
    bool result = monitor->watched && !flow_plan_needs_host(monitor->spec->flow) &&
                  is_plain_type(binding->key);
    FOR_EACH (formula, monitor->spec->formulas)
        result &= !(*formula)->condition || (*formula)->expression.program.count > 0;
    FOR_SLOTS (process, binding_processes(binding))
        result &= is_plain_type(binding->ids[process]);
    for (int i = 0; i < binding->sources.count && result; i++)
        result = monitor->watched[i].is_impersonal;
    return result;
}

/* To analyse a formula can run its author's functions, so that comes after the change of role. */
static Caller become_owner(const MonitorRow *stored)
{
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "predrel settings", ALLOCSET_DEFAULT_SIZES);
    MemoryContext memory = MemoryContextSwitchTo(scratch);
    Spec *spec = spec_of_sources(stored->name, stored->definition, stored->sources);
    spec->settings = stored->settings;
    const Caller caller = spec_become_owner(spec, stored->owner);
    MemoryContextSwitchTo(memory);
    MemoryContextDelete(scratch);
    return caller;
}

static void compile(void *context)
{
    Monitor *monitor = context;
    if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(monitor->stored.owner)))
        RAISE(FAULT_UNKNOWN, "the role that owned the spec no longer exists");
    const Caller caller = become_owner(&monitor->stored);
    PushActiveSnapshot(GetTransactionSnapshot());
    Spec *spec = spec_from_definition(monitor->stored.name, monitor->stored.definition,
                                      monitor->stored.sources);
    spec->settings = monitor->stored.settings;
    monitor->spec = spec;
    monitor->has_group_episodes = spec_has_group_episodes(spec);
    monitor->stored.is_queued |= spec_has_groups(spec);
    monitor->plan = plan_compile(spec->pattern);
    monitor->binding = binding_new(spec);
    monitor->processes = flow_plan_processes(spec->flow, monitor->plan->processes) &
                         binding_processes(monitor->binding);
    if (spec->flow)
        evaluator_check_rights(spec);
    listen_for_types(monitor);
    monitor_check(monitor->binding, monitor->plan, monitor->stored.has_triggers);
    if (strcmp(monitor_describe_types(monitor->binding), monitor->stored.stored_types) != 0)
        RAISE(FAULT_INVALID, "the type of a key or an id has changed");
    if (monitor->stored.has_triggers)
        monitor->watched = watch_sources(monitor->binding);
    monitor->is_impersonal = is_impersonal(monitor);
    if (monitor->watched && !flow_plan_needs_host(spec->flow) && !spec_is_fleet(spec) &&
        !has_live_table_among(monitor->stored.sources))
        monitor->streams =
            plain_streams_find(monitor->binding, monitor->watched, monitor->processes);
    live_table_prepare(&monitor->live, spec, monitor->stored.owner);
    PopActiveSnapshot();
    become_caller(caller);
}

static void compile_or_find_fault(Monitor *monitor, bool is_impatient)
{
    static bool was_blocked = false;
    const int timeout = LockTimeout;
    if (is_impatient)
        LockTimeout = was_blocked ? 1 : SOURCE_PATIENCE_MS;
    ErrorData *error = attempt_anything(compile, monitor);
    LockTimeout = timeout;
    was_blocked = monitor->is_blocked = is_impatient && error && error_is_conflict(error);
    if (error && error_is_passing(error) && !monitor->is_blocked)
        ReThrowError(error);
    monitor->fault = error ? error->message : NULL;
    some_are_invalid |= error != NULL;
}

static Monitor *load(const char *name, bool is_for_writer)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "predrel monitor", ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(context);
    const MonitorRow *stored = monitor_row_find(name);
    if (!stored) {
        MemoryContextSwitchTo(caller);
        MemoryContextDelete(context);
        return NULL;
    }
    Monitor *monitor = NEW(Monitor);
    *monitor = (Monitor){.context = context,
                         .is_valid = true,
                         .stored = *stored,
                         .is_needed_soon = stored->is_queued,
                         .last_use = ++uses};
    loads_since_review++;
    monitor->relations = list_make2_oid(stored->table, stored->live_table);
    for (int i = 0; i < MAX_SLOTS; i++)
        if (OidIsValid(monitor->stored.sources[i]))
            monitor->relations = lappend_oid(monitor->relations, monitor->stored.sources[i]);
    /* Its depth depends on other monitors. */
    const bool is_chained = has_live_table_among(stored->sources);
    if (is_chained)
        monitor->relations = lappend_oid(monitor->relations, monitor_announcer());
    /* It is listed before it compiles, to be told of changes meanwhile. */
    MemoryContextSwitchTo(TopMemoryContext);
    monitors = lappend(monitors, monitor);
    ((NamedMonitor *)hash_search(by_name, name, HASH_ENTER, NULL))->monitor = monitor;
    MemoryContextSetParent(context, TopMemoryContext);

    PG_TRY();
    {
        MemoryContextSwitchTo(caller);
        monitor_find_depth(&monitor->stored, is_chained ? monitor_list() : NIL);
        MemoryContextSwitchTo(context);
        compile_or_find_fault(monitor, is_for_writer && monitor->stored.can_repair &&
                                           extension_is_current());
    }
    PG_CATCH();
    {
        invalidate(monitor);
        PG_RE_THROW();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(caller);
    return monitor;
}

static Monitor *find(const char *name, bool is_for_writer)
{
    if (!are_in_use)
        begin_use();
    const NamedMonitor *named =
        strlen(name) < NAMEDATALEN ? hash_search(by_name, name, HASH_FIND, NULL) : NULL;
    if (named && named->monitor->is_valid && (is_for_writer || !named->monitor->is_blocked)) {
        named->monitor->last_use = ++uses;
        return named->monitor;
    }
    if (named)
        invalidate(named->monitor);
    /* This transaction may have dropped the extension. */
    return OidIsValid(get_namespace_oid("predrel", true)) ? load(name, is_for_writer) : NULL;
}

Monitor *monitor_find(const char *name)
{
    return find(name, false);
}

Monitor *monitor_find_for_writer(const char *name)
{
    return find(name, true);
}

Monitor *monitor_require(const char *name)
{
    Monitor *monitor = monitor_find(name);
    if (!monitor) {
        spec_load_definition(name);
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("spec \"%s\" has no monitor", name),
                errhint("Start one with predrel.monitor."));
    }
    if (!has_privs_of_role(GetUserId(), monitor->stored.owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("must be owner of spec \"%s\"", name),
                errhint("The owner can let others in through a SECURITY DEFINER function."));
    if (monitor->fault)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the monitor of spec \"%s\" cannot run: %s", name, monitor->fault),
                errhint("Correct that, then call predrel.refresh."));
    return monitor;
}

Watched *monitor_watched(const Monitor *monitor, int process)
{
    if (monitor->fault || !monitor->watched)
        return NULL;
    for (int i = 0; i < monitor->binding->sources.count; i++)
        if (monitor->watched[i].source->processes & SLOT_BIT(process))
            return &monitor->watched[i];
    return NULL;
}

void monitor_lock_sources(const Monitor *monitor)
{
    List *relations = NIL;
    FOR_SLOTS (process, monitor->processes | monitor->spec->attributes)
        relations = list_append_unique_oid(relations, monitor->stored.sources[process]);
    for (int i = 0; i < list_length(relations); i++) {
        const Oid id = list_nth_oid(relations, i);
        Relation relation = OidIsValid(id) ? try_relation_open(id, AccessShareLock) : NULL;
        List *under = NIL;
        if (!relation)
            continue;
        if (relation->rd_rel->relkind == RELKIND_VIEW)
            extract_query_dependencies((Node *)get_view_query(relation), &under, &(List *){NIL},
                                       &(bool){false});
        else
            find_all_inheritors(id, AccessShareLock, NULL);
        relations = list_concat_unique_oid(relations, under);
        relation_close(relation, NoLock);
    }
}
