#include "pg/live/admin/setup.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "tcop/utility.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/window/scan_bounds.h"
#include "pg/common/extension.h"
#include "pg/exec/validate.h"
#include "pg/live/admin/index_advice.h"
#include "pg/live/apply/apply.h"
#include "pg/live/apply/commit.h"
#include "pg/live/catalog/chunks.h"
#include "pg/live/catalog/eligibility.h"
#include "pg/live/input/poll.h"
#include "pg/live/store/queue_table.h"

void setup_announce_change(void)
{
    CacheInvalidateRelcacheByRelid(extension_relation("_monitor"));
    CommandCounterIncrement();
}

Oid setup_claim_spec(const char *name, const char *function)
{
    PreventCommandIfReadOnly(function);
    Oid owner = DatumGetObjectId(call_as_extension(
        "SELECT predrel._claim_spec($1, $2)", 2, (Oid[]){TEXTOID, OIDOID},
        (Datum[]){CStringGetTextDatum(name), ObjectIdGetDatum(GetUserId())}, NULL));
    spec_require_owner(name, owner);
    return owner;
}

void setup_require_read_committed(const char *function)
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

Datum setup_check_spec(const char *name, Oid owner, bool has_triggers)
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

Monitor *setup_existing_monitor(const char *name)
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

void setup_shut_off(const Monitor *monitor, bool keeps_triggers)
{
    call_for_monitor(keeps_triggers ? "SELECT predrel._stop_writers($1)"
                                    : "SELECT predrel._drop_triggers($1)",
                     monitor, 0);
    monitor_lock(monitor, LOCK_FOR_REMOVAL);
}

void setup_advise(const Monitor *monitor)
{
    const Spec *spec = monitor->spec;
    if (monitor->stored.is_maintained)
        advise_indexes(monitor);
    for (int index = 0; spec->flow && index < spec->flow->nodes.count; index++) {
        const FlowNode *node = &spec->flow->nodes.items[index];
        if (node->kind == FLOW_STEPS && node->expression && !node->surely_kept)
            ereport(NOTICE,
                    errmsg("keep_if of process \"%s\" can't be decided before an interval has "
                           "ended, so its alarms come only then",
                           spec_process(spec, node->process)->name),
                    errhint("Tests such as max(x) > 100, min(x) < 0, count(x) >= 3 and "
                            "duration() > '1 h' are decided as soon as they hold."));
    }
    if (monitor->stored.skew != UNBOUNDED || monitor->stored.delay != UNBOUNDED ||
        is_polled(monitor))
        return;
    FOR_SLOTS (process, flow_plan_processes(spec->flow, monitor->plan->processes)) {
        if (slot_set_size(flow_plan_processes(spec->flow, SLOT_BIT(process)) & ~spec->computed) < 2)
            continue;
        ereport(NOTICE,
                errmsg("process \"%s\" waits for several streams, so a silent one holds it up",
                       spec_process(spec, (int)process)->name),
                errhint("Set skew or delay, or call predrel.advance."));
        return;
    }
}

bool setup_needs_renewal(const Monitor *monitor, Datum types)
{
    return DatumGetBool(call_for_monitor(
        "SELECT types <> $2 OR NOT predrel._is_intact(id) FROM predrel._monitor WHERE spec = $1",
        monitor, types));
}

int64 setup_work_off(Monitor *monitor, Snapshot snapshot)
{
    XactBuffer *buffer = xact_for(monitor);
    xact_sort_out(buffer);
    bool takes_queue = snapshot || queue_has_work(monitor->stored.id, false);
    if (buffer->monitor->fault || (!takes_queue && log_is_empty(&buffer->batches)))
        return 0;
    return apply_waiting_rows(buffer,
                              &(ApplyRequest){MOMENT_PAST, takes_queue, .snapshot = snapshot});
}

static const Keys *parse_keys(const Monitor *monitor, ArrayType *texts)
{
    if (!monitor->binding->key)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", monitor->stored.name),
              .hint = "Give its processes a key, or ask for none.");
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    const Keys *keys = keys_parse(monitor->binding->key, texts);
    become_caller(caller);
    return keys;
}

/* How long before a row the solutions can end that depend on it. */
static Duration reach_of_a_row(const Monitor *monitor)
{
    Duration reach = plan_longest_lookahead(monitor->plan);
    FOR_EACH (process, monitor->spec->pattern->processes)
        reach = min64(DURATION_MAX, reach + max64(0, process->shaping.merge_gap));
    return min64(DURATION_MAX, reach + flow_plan_lead(monitor->spec->flow));
}

static void clear_missed(const Monitor *monitor, const RebuildRequest *request)
{
    if (request->kind == REBUILD_WHOLE || (!request->keys && request->since == MOMENT_PAST)) {
        call_for_monitor("SELECT predrel._clear_missed($1)", monitor, 0);
        return;
    }
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    ArrayType *keys = request->keys ? keys_print(request->keys, monitor->binding->key) : NULL;
    become_caller(caller);
    call_as_extension(
        "SELECT predrel._clear_covered($1, $2, $3)", 3,
        (Oid[]){INT4OID, TIMESTAMPTZOID, TEXTARRAYOID},
        (Datum[]){Int32GetDatum(monitor->stored.id),
                  TimestampTzGetDatum(moment_add(request->since, reach_of_a_row(monitor))),
                  PointerGetDatum(keys)},
        keys ? NULL : "  n");
}

static Datum sources_of(const Monitor *monitor)
{
    Datum sources[MAX_SLOTS];
    for (int process = 0; process < MAX_SLOTS; process++)
        sources[process] = ObjectIdGetDatum(monitor->stored.sources[process]);
    return PointerGetDatum(
        construct_array(sources, MAX_SLOTS, REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT));
}

void setup_catch_up(const char *name)
{
    setup_announce_change();
    Monitor *monitor = monitor_require(name);
    const RebuildRequest request = {.recollection.withdrawn_from = MOMENT_FUTURE, .is_first = true};
    chunks_start_over(&monitor->stored);
    if (missed_any(&monitor->stored))
        clear_missed(monitor, &request);
    monitor_rebuild(monitor, &request);
    setup_advise(monitor);
}

int64 setup_refresh(Monitor *monitor, const Refresh *refresh)
{
    const char *name = monitor->stored.name;
    const Datum old_sources = sources_of(monitor);
    const bool is_renewed =
        refresh->change_settings || setup_needs_renewal(monitor, refresh->types);
    RebuildRequest request = refresh->request;
    int64 added = 0;
    if (is_renewed && request.kind == REBUILD_PART &&
        (refresh->keys || request.since != MOMENT_PAST))
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot refresh a part of spec \"%s\", since the spec, a trigger or the live "
                   "table has changed",
                   name),
            errhint("Call predrel.refresh without since and keys."));
    chunks_start_over(&monitor->stored);
    if (!is_renewed && is_polled(monitor))
        poll_lock_sources(monitor);
    if (!is_renewed && !monitor->stored.has_triggers)
        monitor_lock(monitor, LOCK_FOR_REMOVAL);
    /* Unless all is made anew, the rows that wait must not be lost, nor count twice. */
    if (!is_renewed &&
        (request.kind == REBUILD_PART || (monitor->stored.is_maintained && !monitor->fault))) {
        monitor = monitor_require(name);
        request.keys = refresh->keys ? parse_keys(monitor, refresh->keys) : NULL;
        monitor_lock(monitor, LOCK_ALL_KEYS);
        CommandCounterIncrement();
        request.snapshot = RegisterSnapshot(GetLatestSnapshot());
        /* What has changed outside the part must be repaired before it is marked as seen. */
        if (is_polled(monitor) && (request.keys || request.since != MOMENT_PAST) &&
            request.kind == REBUILD_PART &&
            !poll_sources(xact_for(monitor), MOMENT_PAST, request.snapshot))
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("cannot refresh a part of spec \"%s\", since its sources cannot be read",
                           name),
                    errhint("Call predrel.advance, whose warning gives the cause."));
        added = setup_work_off(monitor, request.snapshot);
    }
    request.recollection = recollect(monitor, refresh->types);
    xact_discard(xact_for(monitor));
    if (is_renewed) {
        setup_shut_off(monitor, true);
        if (refresh->change_settings)
            refresh->change_settings(refresh->context);
        call_for_monitor("SELECT predrel._renew_monitor($1, $2)", monitor, refresh->types);
    }
    setup_announce_change();

    monitor = setup_existing_monitor(name);
    if (is_renewed)
        chunks_start_over(&monitor->stored);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    clear_missed(monitor, &request);
    setup_announce_change();
    added += monitor_rebuild(monitor_require(name), &request);
    UnregisterSnapshot(request.snapshot);
    /* Last, since it locks out even the readers of a table that is no longer a source. */
    if (is_renewed)
        call_as_extension(
            "SELECT predrel._drop_stray_triggers(m, $2) FROM predrel._monitor m WHERE spec = $1", 2,
            (Oid[]){TEXTOID, REGCLASSARRAYOID}, (Datum[]){CStringGetTextDatum(name), old_sources},
            NULL);
    return added;
}
