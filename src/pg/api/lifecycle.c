/* predrel.monitor, maintain, refresh, unmonitor and start_worker. */
#include "pg/live/admin/setup.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/api/forward.h"
#include "pg/common/extension.h"
#include "pg/live/apply/apply.h"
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

enum {
    MAINTAIN_SPEC,
    MAINTAIN_LATENESS,
    MAINTAIN_SKEW,
    MAINTAIN_QUEUED,
    MAINTAIN_NOTIFY,
    MAINTAIN_DELAY,
    MAINTAIN_CHANGES,
    MAINTAIN_HISTORY,
    MAINTAIN_MAX_FUTURE,
    MAINTAIN_POLL,
    MAINTAIN_CLOCK
};

/* UNBOUNDED for NULL. */
static Duration duration_argument(FunctionCallInfo fcinfo, int n, const char *name)
{
    return PG_ARGISNULL(n)
               ? UNBOUNDED
               : duration_not_negative(duration_from_interval(PG_GETARG_INTERVAL_P(n), name), name);
}

/* The function's arguments are the first parameters, and a text is the last, unless it is 0. */
static Datum call_with_arguments(const char *sql, FunctionCallInfo fcinfo, Datum text)
{
    Oid *declared;
    Oid types[FUNC_MAX_ARGS];
    Datum values[lengthof(types)];
    char nulls[lengthof(types)];
    get_func_signature(fcinfo->flinfo->fn_oid, &declared, &(int){0});
    for (int n = 0; n <= PG_NARGS(); n++) {
        types[n] = n < PG_NARGS() ? declared[n] : TEXTOID;
        values[n] = n < PG_NARGS() ? PG_GETARG_DATUM(n) : text;
        nulls[n] = (n < PG_NARGS() ? PG_ARGISNULL(n) : !text) ? 'n' : ' ';
    }
    return call_as_extension(sql, PG_NARGS() + 1, types, values, nulls);
}

static Datum catch_up(const char *name)
{
    setup_catch_up(name);
    PG_RETURN_OID(monitor_require(name)->stored.live_table);
}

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
    call_with_arguments("SELECT predrel._add_monitor($1, $2, $3, $4, $5, $6, $7, $8, '-infinity')",
                        fcinfo,
                        setup_check_spec(name, setup_claim_spec(name, "predrel.monitor"),
                                         PG_GETARG_BOOL(MONITOR_ARGUMENT_TRIGGERS)));
    return catch_up(name);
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

#define MAINTENANCE_SETTINGS                                                                       \
    "$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, coalesce($11, $10 IS NULL OR $6 IS NOT NULL)"

static void set_maintenance(void *context)
{
    FunctionCallInfo fcinfo = context;
    if (!PG_ARGISNULL(MAINTAIN_POLL))
        call_with_arguments("SELECT predrel._drop_triggers(spec) FROM predrel._monitor "
                            "WHERE spec = $1 AND triggers",
                            fcinfo, 0);
    call_with_arguments("SELECT predrel._set_maintenance(" MAINTENANCE_SETTINGS ")", fcinfo, 0);
}

/* What is stored stays valid, but for checkpoints that must follow another history. */
static void change_maintenance(FunctionCallInfo fcinfo, Monitor *before)
{
    const char *name = before->stored.name;
    setup_shut_off(before, true);
    before = monitor_require(name);
    setup_work_off(before, NULL);
    change_log_publish(xact_for(before));
    History history = history_read(&before->stored);
    history_begin_at(&history, history.from);
    history_store(&history);
    set_maintenance(fcinfo);
    setup_announce_change();
    Monitor *monitor = monitor_require(name);
    if (monitor->stored.history != before->stored.history)
        monitor_rebuild(monitor, &(RebuildRequest){REBUILD_HISTORY, .since = history.from});
    /* The keys may now be shown further on, and their due times differ. */
    call_with_arguments("SELECT predrel._make_keys_due($1)", fcinfo, 0);
    int64 due_keys = INT64_MAX;
    apply_waiting_rows(xact_for(monitor),
                       &(ApplyRequest){MOMENT_PAST, true, .due_keys = &due_keys});
}

static void report_ongoing(Monitor *monitor)
{
    SolutionSink sink = sink_new(xact_for(monitor), NULL);
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    sink_report_ongoing(&sink);
    become_caller(caller);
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
    setup_require_read_committed("predrel.maintain");
    const Datum types = setup_check_spec(name, setup_claim_spec(name, "predrel.maintain"),
                                         PG_ARGISNULL(MAINTAIN_POLL));
    worker_request();
    AcceptInvalidationMessages();
    Monitor *before = monitor_find(name);
    if (!before) {
        call_with_arguments(
            "SELECT predrel._add_monitor($1, $2, $3, $4, false, $5, $6, $12, '-infinity')", fcinfo,
            types);
        set_maintenance(fcinfo);
        call_with_arguments("SELECT predrel._renew_monitor($1, $12)", fcinfo, types);
        return catch_up(name);
    }

    const bool has_settings = DatumGetBool(call_with_arguments(
        "SELECT predrel._has_maintenance(" MAINTENANCE_SETTINGS ")", fcinfo, 0));
    const bool is_takeover = !before->stored.is_maintained;
    const bool is_edited =
        before->fault || setup_needs_renewal(before, types) ||
        duration_argument(fcinfo, MAINTAIN_POLL, "poll") != before->stored.poll ||
        /* Rows that it has taken may be past it. */
        duration_argument(fcinfo, MAINTAIN_MAX_FUTURE, "max_future") < before->stored.max_future ||
        DatumGetBool(call_with_arguments("SELECT EXISTS (SELECT FROM predrel.missed "
                                         "WHERE spec = $1 AND reason = 'spec edited')",
                                         fcinfo, 0));
    if (is_takeover || is_edited)
        setup_refresh(before, &(Refresh){types,
                                         {.is_first = is_takeover},
                                         .change_settings = has_settings ? NULL : set_maintenance,
                                         .context = fcinfo});
    else if (!has_settings)
        change_maintenance(fcinfo, before);
    else
        PG_RETURN_OID(before->stored.live_table);
    Monitor *monitor = monitor_require(name);
    if (!is_takeover && monitor->stored.keeps_changes && !before->stored.keeps_changes)
        report_ongoing(monitor);
    setup_advise(monitor);
    PG_RETURN_OID(monitor->stored.live_table);
}

SQL_FUNCTION(predrel_refresh)
{
    const char *name = required_text(fcinfo, 0, "spec");
    Refresh refresh = {0};
    int64 added;
    if (PG_NARGS() > 1) {
        require_argument(fcinfo, 1, "since");
        refresh.request = (RebuildRequest){REBUILD_PART, .since = PG_GETARG_TIMESTAMPTZ(1)};
        refresh.keys = PG_ARGISNULL(2) ? NULL : PG_GETARG_ARRAYTYPE_P(2);
    }
    if (is_forwarded(fcinfo, name, NULL, &added))
        PG_RETURN_INT64(added);
    setup_require_read_committed("predrel.refresh");
    Oid owner = setup_claim_spec(name, "predrel.refresh");
    Monitor *monitor = setup_existing_monitor(name);
    refresh.types = setup_check_spec(name, owner, monitor->stored.has_triggers);
    PG_RETURN_INT64(setup_refresh(monitor, &refresh));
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
    setup_announce_change();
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
