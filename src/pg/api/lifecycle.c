/* predrel.monitor, maintain, refresh, unmonitor and start_worker. */
#include "pg/live/admin/setup.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/api/forward.h"
#include "pg/common/extension.h"
#include "pg/live/admin/maintain.h"
#include "pg/live/admin/refresh.h"
#include "pg/live/apply/commit.h"
#include "pg/live/launch/worker_launch.h"
#include "pg/live/output/change_log.h"
#include "pg/types/arguments.h"

enum {
    MONITOR_ARGUMENT_SPEC,
    MONITOR_ARGUMENT_LATENESS,
    MONITOR_ARGUMENT_SKEW,
    MONITOR_ARGUMENT_QUEUED,
    MONITOR_ARGUMENT_TRIGGERS,
    MONITOR_ARGUMENT_NOTIFY,
    MONITOR_ARGUMENT_DELAY,
    MONITOR_ARGUMENT_COUNT
};

SQL_FUNCTION(predrel_monitor)
{
    const char *name = required_text(fcinfo, MONITOR_ARGUMENT_SPEC, "spec");
    require_argument(fcinfo, MONITOR_ARGUMENT_LATENESS, "lateness");
    require_argument(fcinfo, MONITOR_ARGUMENT_QUEUED, "queued");
    require_argument(fcinfo, MONITOR_ARGUMENT_TRIGGERS, "triggers");
    require_argument(fcinfo, MONITOR_ARGUMENT_NOTIFY, "notify");
    duration_argument(fcinfo, MONITOR_ARGUMENT_LATENESS, "lateness");
    duration_argument(fcinfo, MONITOR_ARGUMENT_SKEW, "skew");
    duration_argument(fcinfo, MONITOR_ARGUMENT_DELAY, "delay");
    if (is_forwarded(fcinfo, name, NULL, &(int64){0}))
        return call_with_arguments("SELECT predrel._add_live_view($1)", fcinfo, 0);
    setup_require_read_committed("predrel.monitor");
    call_with_arguments("SELECT predrel._add_monitor($1, $2, $3, $4, $5, $6, $7, $8); SELECT "
                        "predrel._renew_monitor($1, $8)",
                        fcinfo,
                        setup_check_spec(name, setup_claim_spec(name, "predrel.monitor"),
                                         PG_GETARG_BOOL(MONITOR_ARGUMENT_TRIGGERS), false));
    PG_RETURN_OID(monitor_catch_up(name));
}

/* The same statement may have defined it. */
static bool is_distributed(const char *name)
{
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
    const Spec *spec = spec_of_sources(name, spec_load_definition(name), NULL);
    PopActiveSnapshot();
    return spec->layout != LAYOUT_LOCAL;
}

static void check_maintenance(FunctionCallInfo fcinfo, const char *name)
{
    require_argument(fcinfo, MAINTAIN_LATENESS, "lateness");
    require_argument(fcinfo, MAINTAIN_QUEUED, "queued");
    require_argument(fcinfo, MAINTAIN_NOTIFY, "notify");
    require_argument(fcinfo, MAINTAIN_CHANGES, "changes");
    require_argument(fcinfo, MAINTAIN_HISTORY, "history");
    duration_argument(fcinfo, MAINTAIN_LATENESS, "lateness");
    duration_argument(fcinfo, MAINTAIN_SKEW, "skew");
    duration_argument(fcinfo, MAINTAIN_DELAY, "delay");
    duration_argument(fcinfo, MAINTAIN_MAX_FUTURE, "max_future");
    if (duration_argument(fcinfo, MAINTAIN_HISTORY, "history") == 0)
        RAISE(FAULT_INVALID, "history must be longer than 0",
              .hint = "It is how far back rows can be repaired. For none, use predrel.monitor.");
    const Duration history = duration_argument(fcinfo, MAINTAIN_HISTORY, "history");
    const Duration poll = duration_argument(fcinfo, MAINTAIN_POLL, "poll");
    if (poll != UNBOUNDED && poll > history)
        RAISE(FAULT_INVALID,
              psprintf("poll, %s, must not be longer than history, %s", host_print_duration(poll),
                       host_print_duration(history)),
              .hint = "Only rows within the history can be repaired.");
    if (poll == UNBOUNDED && PG_GETARG_BOOL(MAINTAIN_CHANGES) && is_distributed(name))
        RAISE(FAULT_UNSUPPORTED,
              psprintf("spec \"%s\" is distributed, and cannot keep changes", name),
              .hint = "Call predrel.maintain and predrel.take_changes on each shard instead, or "
                      "give poll.");
}

SQL_FUNCTION(predrel_maintain)
{
    const char *name = required_text(fcinfo, MAINTAIN_SPEC, "spec");
    extension_require_current();
    check_maintenance(fcinfo, name);
    /* Only a shard's own call turns its changes on, so no other may turn them off. */
    const OwnArgument changes = {
        MAINTAIN_CHANGES,
        psprintf(
            "EXISTS (SELECT FROM predrel.status WHERE changes AND spec OPERATOR(pg_catalog.=) %s)",
            quote_literal_cstr(name))};
    if (PG_ARGISNULL(MAINTAIN_POLL) && is_forwarded(fcinfo, name, &changes, &(int64){0}))
        return call_with_arguments("SELECT predrel._place_live_view($1, true)", fcinfo, 0);
    PG_RETURN_OID(monitor_maintain(fcinfo, name));
}

SQL_FUNCTION(predrel_refresh)
{
    const char *name = required_text(fcinfo, 0, "spec");
    Refresh refresh = {0};
    int64 added;
    if (PG_NARGS() > 1) {
        require_argument(fcinfo, 1, "since");
        refresh.rebuild = (Rebuild){.has_since = true, .since = PG_GETARG_TIMESTAMPTZ(1)};
        refresh.keys = PG_ARGISNULL(2) ? NULL : PG_GETARG_ARRAYTYPE_P(2);
    }
    if (is_forwarded(fcinfo, name, NULL, &added))
        PG_RETURN_INT64(added);
    setup_require_read_committed("predrel.refresh");
    Oid owner = setup_claim_spec(name, "predrel.refresh");
    Monitor *monitor = setup_existing_monitor(name);
    refresh.types =
        setup_check_spec(name, owner, monitor->stored.has_triggers, monitor->stored.can_repair);
    PG_RETURN_INT64(monitor_refresh(monitor, &refresh));
}

SQL_FUNCTION(predrel_unmonitor)
{
    const char *name = required_text(fcinfo, 0, "spec");
    if (is_forwarded(fcinfo, name, NULL, &(int64){0}))
        PG_RETURN_VOID();
    setup_claim_spec(name, "predrel.unmonitor");
    setup_shut_off(setup_existing_monitor(name), false);
    Monitor *monitor = setup_existing_monitor(name);
    setup_work_off(monitor, NULL);
    change_log_publish(xact_for(monitor));
    call_with_arguments("SELECT predrel._remove_monitor($1)", fcinfo, 0);
    monitor_announce_change(name);
    PG_RETURN_VOID();
}

SQL_FUNCTION(predrel_start_worker)
{
    extension_require_current();
    require_argument(fcinfo, 0, "every");
    require_argument(fcinfo, 1, "restart");
    PG_RETURN_INT32(
        worker_start(duration_from_interval(PG_GETARG_INTERVAL_P(0), "every"), PG_GETARG_BOOL(1)));
}
