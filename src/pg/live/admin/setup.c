#include "pg/live/admin/setup.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "parser/parse_coerce.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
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
#include "pg/live/catalog/eligibility.h"
#include "pg/live/output/severity.h"
#include "pg/live/store/queue_table.h"
#include "pg/live/store/state.h"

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

Datum setup_check_spec(const char *name, Oid owner, bool has_triggers, bool can_repair)
{
    PushActiveSnapshot(GetLatestSnapshot());
    Caller caller = become_role(owner, SAFE_SEARCH_PATH);
    const Spec *spec = spec_load(name);
    become_caller(caller);
    const PatternPlan *plan = plan_compile(spec->pattern);
    caller = spec_become_owner(spec, owner);
    const Binding *binding = spec_validate(spec);
    monitor_check(binding, plan, has_triggers);
    monitor_check_new(binding, has_triggers, can_repair);
    FOR_SLOTS (process, has_triggers ? binding_processes(binding) | spec->attributes : 0)
        check_triggers(spec->origins[process].relation);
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

Datum call_for_monitor(const char *sql, const Monitor *monitor, Datum types)
{
    return call_as_extension(sql, types ? 2 : 1, (Oid[]){TEXTOID, TEXTOID},
                             (Datum[]){CStringGetTextDatum(monitor->stored.name), types}, NULL);
}

/* Otherwise this transaction could drop the triggers of a monitor that it cannot see. */
static void require_all_monitors_visible(void)
{
    OwnTable table = own_table_open(TABLE_MONITOR, AccessShareLock);
    OwnScan scan = own_scan_begin(&table, NULL, 0, NULL);
    for (TupleTableSlot *row; (row = own_scan_next(&scan));)
        require_visible(table.relation, row);
    own_scan_end(&scan);
    own_table_close(&table);
}

void setup_shut_off(const Monitor *monitor, bool keeps_triggers)
{
    call_for_monitor(keeps_triggers ? "SELECT predrel._stop_writers($1)"
                                    : "SELECT predrel._drop_triggers($1)",
                     monitor, 0);
    if (!keeps_triggers && monitor->stored.has_triggers && IsolationUsesXactSnapshot())
        require_all_monitors_visible();
    monitor_lock(monitor, LOCK_FOR_REMOVAL);
}

void setup_advise(const Monitor *monitor)
{
    const Spec *spec = monitor->spec;
    const Measure *severity = monitor->stored.keeps_changes ? spec_severity(spec) : NULL;
    if (monitor->stored.can_repair)
        advise_indexes(monitor);
    if (severity && TypeCategory(severity->type) != TYPCATEGORY_NUMERIC)
        ereport(WARNING,
                errmsg("the severity of spec \"%s\" has the type %s, so its alarms never escalate",
                       spec->name, format_type_be(severity->type)),
                errhint("A level must be a number. Give any other measure another name."));
    if (is_polled(monitor) && monitor->stored.delay == UNBOUNDED)
        ereport(
            NOTICE,
            errmsg("the monitor of spec \"%s\" reads new rows only when you call predrel.advance",
                   spec->name),
            errhint("To have the worker read them, also pass delay."));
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
    const bool takes_queue = snapshot || queue_has_work(monitor->stored.id, false);
    if (buffer->monitor->fault || (!takes_queue && log_is_empty(&buffer->batches)))
        return 0;
    return apply_waiting_rows(buffer, &(ApplyRequest){.advances_to = MOMENT_PAST,
                                                      .takes_queue = takes_queue,
                                                      .wakes_all_keys = snapshot != NULL,
                                                      .snapshot = snapshot});
}

void setup_wake(Monitor *monitor)
{
    XactBuffer *buffer = xact_for(monitor);
    if (buffer->monitor->fault || !buffer->monitor->streams)
        return;
    xact_sort_out(buffer);
    apply_waiting_rows(buffer, &(ApplyRequest){.advances_to = MOMENT_PAST, .wakes_all_keys = true});
}
