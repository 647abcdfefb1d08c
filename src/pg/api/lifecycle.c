/* predrel.monitor, refresh, unmonitor and start_worker. Tables and triggers are made in SQL. */
#include "pg/monitor/rebuild.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "core/drive/scan_bounds.h"
#include "pg/common/extension.h"
#include "pg/monitor/commit.h"
#include "pg/monitor/eligibility.h"
#include "pg/monitor/queue_table.h"
#include "pg/monitor/worker.h"
#include "pg/monitor/apply.h"
#include "pg/types/arguments.h"
#include "pg/exec/validate.h"
#include "pg/remote/gather.h"

enum {
    ARGUMENT_SPEC,
    ARGUMENT_LATENESS,
    ARGUMENT_SKEW,
    ARGUMENT_QUEUED,
    ARGUMENT_TRIGGERS,
    ARGUMENT_NOTIFY,
    ARGUMENT_DELAY,
    ARGUMENT_COUNT
};

static void announce_change(void)
{
    CacheInvalidateRelcacheByRelid(extension_relation("_monitor"));
    CommandCounterIncrement();
}

/* Keeps the spec from being edited until the transaction ends. Returns its owner. */
static Oid claim_spec(const char *name, const char *function)
{
    PreventCommandIfReadOnly(function);
    Oid owner = DatumGetObjectId(call_as_extension(
        "SELECT predrel._claim_spec($1, $2)", 2, (Oid[]){TEXTOID, OIDOID},
        (Datum[]){CStringGetTextDatum(name), ObjectIdGetDatum(GetUserId())}, NULL));
    spec_require_owner(name, owner);
    return owner;
}

static void require_read_committed(const char *function)
{
    if (IsolationUsesXactSnapshot())
        ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
                errmsg("%s needs the isolation level READ COMMITTED", function),
                errdetail("It must see the rows that are committed while it waits for its locks."),
                errhint("Call it after BEGIN ISOLATION LEVEL READ COMMITTED."));
}

static void check_triggers(Oid source)
{
    ListCell *cell;
    if (pg_class_aclcheck(source, GetUserId(), ACL_TRIGGER) != ACLCHECK_OK)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to put a trigger on table %s", get_rel_name(source)),
                errhint("The spec's owner needs the TRIGGER privilege on it."));
    /* Such rows would be read now, and then be collected as well. */
    foreach (cell, find_all_inheritors(source, AccessShareLock, NULL))
        if (AfterTriggerPendingOnRel(lfirst_oid(cell)))
            ereport(
                ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("a monitor cannot read table %s while it has pending trigger events",
                       get_rel_name(source)),
                errhint(
                    "Call this in a statement of its own, after SET CONSTRAINTS ALL IMMEDIATE."));
}

/* With the owner's rights. Returns the types that state depends on. */
static Datum check_spec(const char *name, Oid owner, bool has_triggers)
{
    PushActiveSnapshot(GetLatestSnapshot());
    Caller caller = become_role(owner, SAFE_SEARCH_PATH);
    const Spec *spec = spec_load(name);
    become_caller(caller);
    const PatternPlan *plan = plan_compile(spec->pattern);
    caller = spec_become_owner(spec, owner);
    const Binding *binding = spec_validate(spec);
    monitor_check(binding, plan, has_triggers);
    monitor_check_new(binding, has_triggers);
    FOR_EACH (source, binding->sources)
        if (has_triggers)
            check_triggers(source->relation);
    Datum types = CStringGetTextDatum(monitor_describe_types(binding));
    become_caller(caller);
    PopActiveSnapshot();
    if (plan_look_back(plan) == UNBOUNDED && plan->picks.count == 0)
        ereport(
            NOTICE,
            errmsg(
                "spec \"%s\" can join intervals any distance apart, so its state may keep growing",
                name),
            errhint("Bound it with gap or within."));
    return types;
}

static void check_duration(FunctionCallInfo fcinfo, int n, const char *name)
{
    if (!PG_ARGISNULL(n))
        duration_not_negative(duration_from_interval(PG_GETARG_INTERVAL_P(n), name), name);
}

SQL_FUNCTION(predrel_monitor)
{
    const char *name = required_text(fcinfo, ARGUMENT_SPEC, "spec");
    Oid types[] = {TEXTOID, INTERVALOID, INTERVALOID, BOOLOID,
                   BOOLOID, BOOLOID,     INTERVALOID, TEXTOID};
    Datum values[lengthof(types)];
    char nulls[lengthof(types)] = {[ARGUMENT_COUNT] = ' '};
    require_argument(fcinfo, ARGUMENT_LATENESS, "lateness");
    require_argument(fcinfo, ARGUMENT_QUEUED, "queued");
    require_argument(fcinfo, ARGUMENT_TRIGGERS, "triggers");
    require_argument(fcinfo, ARGUMENT_NOTIFY, "notify");
    check_duration(fcinfo, ARGUMENT_LATENESS, "lateness");
    check_duration(fcinfo, ARGUMENT_SKEW, "skew");
    check_duration(fcinfo, ARGUMENT_DELAY, "delay");
    if (shards_forward(fcinfo, name, &(int64){0}))
        return call_as_extension("SELECT predrel._add_live_view($1)", 1, types,
                                 &PG_GETARG_DATUM(ARGUMENT_SPEC), NULL);
    require_read_committed("predrel.monitor");
    for (int n = 0; n < ARGUMENT_COUNT; n++) {
        values[n] = PG_GETARG_DATUM(n);
        nulls[n] = PG_ARGISNULL(n) ? 'n' : ' ';
    }

    values[ARGUMENT_COUNT] =
        check_spec(name, claim_spec(name, "predrel.monitor"), PG_GETARG_BOOL(ARGUMENT_TRIGGERS));
    call_as_extension("SELECT predrel._add_monitor($1, $2, $3, $4, $5, $6, $7, $8, '-infinity')",
                      lengthof(types), types, values, nulls);
    announce_change();
    Monitor *monitor = monitor_require(name);
    monitor_rebuild(monitor, (Recollection){.withdrawn_from = MOMENT_FUTURE});
    PG_RETURN_OID(monitor->stored.live_table);
}

static Monitor *existing_monitor(const char *name)
{
    AcceptInvalidationMessages();
    Monitor *monitor = monitor_find(name);
    return monitor ? monitor : monitor_require(name);
}

static Datum call_for_monitor(const char *sql, const Monitor *monitor, Datum types)
{
    return call_as_extension(sql, types ? 2 : 1, (Oid[]){TEXTOID, TEXTOID},
                             (Datum[]){CStringGetTextDatum(monitor->stored.name), types}, NULL);
}

/* Waits for the writers, then for all others at work on the monitor, and keeps new ones out. */
static void shut_off(const Monitor *monitor, bool keeps_triggers)
{
    call_for_monitor(keeps_triggers ? "SELECT predrel._stop_writers($1)"
                                    : "SELECT predrel._drop_triggers($1)",
                     monitor, 0);
    monitor_lock(monitor, LOCK_FOR_REMOVAL);
}

SQL_FUNCTION(predrel_refresh)
{
    const char *name = required_text(fcinfo, 0, "spec");
    int64 added;
    if (shards_forward(fcinfo, name, &added))
        PG_RETURN_INT64(added);
    require_read_committed("predrel.refresh");
    Oid owner = claim_spec(name, "predrel.refresh");
    Monitor *monitor = existing_monitor(name);
    Datum types = check_spec(name, owner, monitor->stored.has_triggers);
    Recollection recollection = recollect(monitor, types);
    bool is_renewed = DatumGetBool(call_for_monitor(
        "SELECT types <> $2 OR NOT predrel._is_intact(m) FROM predrel._monitor m WHERE spec = $1",
        monitor, types));
    Datum sources[MAX_SLOTS];
    for (int process = 0; process < MAX_SLOTS; process++)
        sources[process] = ObjectIdGetDatum(monitor->stored.sources[process]);
    Datum old_sources = PointerGetDatum(
        construct_array(sources, MAX_SLOTS, REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT));
    xact_discard(xact_for(monitor));
    if (is_renewed) {
        shut_off(monitor, extension_is_updated());
        call_for_monitor("SELECT predrel._renew_monitor($1, $2)", monitor, types);
    } else if (!monitor->stored.has_triggers)
        monitor_lock(monitor, LOCK_FOR_REMOVAL);
    announce_change();

    monitor = existing_monitor(name);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    call_for_monitor("SELECT predrel._clear_missed($1)", monitor, 0);
    announce_change();
    added = monitor_rebuild(monitor_require(name), recollection);
    /* Last, since it locks out even the readers of a table that is no longer a source. */
    if (is_renewed && extension_is_updated())
        call_as_extension(
            "SELECT predrel._drop_stray_triggers(m, $2) FROM predrel._monitor m WHERE spec = $1", 2,
            (Oid[]){TEXTOID, REGCLASSARRAYOID}, (Datum[]){CStringGetTextDatum(name), old_sources},
            NULL);
    PG_RETURN_INT64(added);
}

SQL_FUNCTION(predrel_unmonitor)
{
    const char *name = required_text(fcinfo, 0, "spec");
    Datum spec = CStringGetTextDatum(name);
    if (shards_forward(fcinfo, name, &(int64){0}))
        PG_RETURN_VOID();
    claim_spec(name, "predrel.unmonitor");
    shut_off(existing_monitor(name), false);

    /* Rows that have been written still get their solutions. */
    XactBuffer *buffer = xact_for(existing_monitor(name));
    xact_sort_out(buffer);
    bool takes_queue = queue_has_work(buffer->monitor->stored.id, false);
    if (!buffer->monitor->fault && (takes_queue || !log_is_empty(&buffer->batches)))
        apply_waiting_rows(buffer, &(ApplyRequest){MOMENT_PAST, takes_queue});
    call_as_extension("SELECT predrel._remove_monitor($1)", 1, (Oid[]){TEXTOID}, &spec, NULL);
    announce_change();
    PG_RETURN_VOID();
}

SQL_FUNCTION(predrel_start_worker)
{
    require_argument(fcinfo, 0, "every");
    PG_RETURN_INT32(worker_start(duration_from_interval(PG_GETARG_INTERVAL_P(0), "every")));
}
