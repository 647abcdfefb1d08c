#include "pg/live/admin/maintain.h"

#include "catalog/pg_type.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "pg/live/admin/refresh.h"
#include "pg/live/admin/setup.h"
#include "pg/live/apply/apply.h"
#include "pg/live/apply/commit.h"
#include "pg/live/launch/worker_launch.h"
#include "pg/live/output/change_log.h"
#include "pg/types/arguments.h"

Duration duration_argument(FunctionCallInfo fcinfo, int n, const char *name)
{
    return PG_ARGISNULL(n)
               ? UNBOUNDED
               : duration_not_negative(duration_from_interval(PG_GETARG_INTERVAL_P(n), name), name);
}

Datum call_with_arguments(const char *sql, FunctionCallInfo fcinfo, Datum text)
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
    setup_wake(before);
    change_log_publish(xact_for(before));
    History history = history_read(&before->stored);
    history_begin_at(&history, history.from);
    history_store(&history);
    set_maintenance(fcinfo);
    monitor_announce_change(name);
    Monitor *monitor = monitor_require(name);
    if (monitor->stored.history != before->stored.history)
        monitor_rebuild(xact_for(monitor),
                        (Rebuild){.trusts_states = true, .history_from = history.from});
    /* The keys may now be shown further on, and their due times differ. */
    call_with_arguments("SELECT predrel._make_keys_due($1)", fcinfo, 0);
    int64 due_keys = INT64_MAX;
    apply_waiting_rows(
        xact_for(monitor),
        &(ApplyRequest){.advances_to = MOMENT_PAST, .takes_queue = true, .due_keys = &due_keys});
}

static void report_ongoing(Monitor *monitor)
{
    SolutionSink sink = sink_new(xact_for(monitor), NULL);
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    sink_report_ongoing(&sink);
    become_caller(caller);
}

Oid monitor_maintain(FunctionCallInfo fcinfo, const char *name)
{
    setup_require_read_committed("predrel.maintain");
    const Datum types = setup_check_spec(name, setup_claim_spec(name, "predrel.maintain"),
                                         PG_ARGISNULL(MAINTAIN_POLL), true);
    worker_request();
    AcceptInvalidationMessages();
    Monitor *before = monitor_find(name);
    if (!before) {
        call_with_arguments("SELECT predrel._add_monitor($1, $2, $3, $4, false, $5, $6, $12)",
                            fcinfo, types);
        set_maintenance(fcinfo);
        call_with_arguments("SELECT predrel._renew_monitor($1, $12)", fcinfo, types);
        return monitor_catch_up(name);
    }

    worker_note_use(before);
    if (!before->fault && spec_has_groups(before->spec))
        fcinfo->args[MAINTAIN_QUEUED].value = BoolGetDatum(true);
    const bool has_settings = DatumGetBool(call_with_arguments(
        "SELECT predrel._has_maintenance(" MAINTENANCE_SETTINGS ")", fcinfo, 0));
    const bool is_takeover = !before->stored.can_repair;
    const bool is_edited =
        before->fault || setup_needs_renewal(before, types) ||
        duration_argument(fcinfo, MAINTAIN_POLL, "poll") != before->stored.poll ||
        /* Rows that it has taken may be past it. */
        duration_argument(fcinfo, MAINTAIN_MAX_FUTURE, "max_future") < before->stored.max_future ||
        DatumGetBool(call_with_arguments("SELECT EXISTS (SELECT FROM predrel.missed "
                                         "WHERE spec = $1 AND reason = 'spec edited')",
                                         fcinfo, 0));
    if (is_takeover || is_edited)
        monitor_refresh(before, &(Refresh){.types = types,
                                           .rebuild = {.is_first = is_takeover},
                                           .change_settings = has_settings ? NULL : set_maintenance,
                                           .context = fcinfo});
    else if (!has_settings)
        change_maintenance(fcinfo, before);
    else
        return before->stored.live_table;
    Monitor *monitor = monitor_require(name);
    if (!is_takeover && monitor->stored.keeps_changes && !before->stored.keeps_changes)
        report_ongoing(monitor);
    if (before->stored.keeps_changes && !monitor->stored.keeps_changes)
        ereport(NOTICE,
                errmsg("the monitor of spec \"%s\" no longer keeps changes or lists alarms", name),
                errhint("Each call sets all arguments. To go on, pass changes => true again."));
    setup_advise(monitor);
    return monitor->stored.live_table;
}
