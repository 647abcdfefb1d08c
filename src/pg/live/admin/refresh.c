#include "pg/live/admin/refresh.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/common/extension.h"
#include "pg/live/admin/routes.h"
#include "pg/live/admin/setup.h"
#include "pg/live/apply/asset_changes.h"
#include "pg/live/apply/commit.h"
#include "pg/live/catalog/chunks.h"
#include "pg/live/input/poll.h"
#include "pg/live/output/change_log.h"
#include "pg/live/store/queue_table.h"

static const Keys *parse_keys(const Monitor *monitor, ArrayType *texts)
{
    if (!monitor->binding->key)
        RAISE(FAULT_INVALID, psprintf("spec \"%s\" has no keys", monitor->stored.name),
              .hint = "Give its processes a key, or ask for none.");
    if (spec_has_groups(monitor->spec))
        RAISE(
            FAULT_UNSUPPORTED,
            psprintf("cannot refresh some keys of spec \"%s\", since OVER ties them to the others",
                     monitor->stored.name),
            .hint = "Leave the keys out.");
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

static bool is_part(const Rebuild *rebuild)
{
    return rebuild->has_since && (rebuild->keys || rebuild->since != MOMENT_PAST);
}

static void clear_missed(const Monitor *monitor, const Rebuild *rebuild)
{
    if (!is_part(rebuild)) {
        call_for_monitor("SELECT predrel._clear_missed($1)", monitor, 0);
        return;
    }
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    ArrayType *keys = rebuild->keys ? keys_print(rebuild->keys, monitor->binding->key) : NULL;
    become_caller(caller);
    call_as_extension(
        "SELECT predrel._clear_covered($1, $2, $3)", 3,
        (Oid[]){INT4OID, TIMESTAMPTZOID, TEXTARRAYOID},
        (Datum[]){Int32GetDatum(monitor->stored.id),
                  TimestampTzGetDatum(moment_add(rebuild->since, reach_of_a_row(monitor))),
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

/* Notes what the rebuild must know of the monitor, before that is renewed and its misses cleared.
 */
static void note_monitor_as_it_was(const Monitor *monitor, Datum types, Rebuild *rebuild)
{
    MemoryContext memory = CurrentMemoryContext;
    rebuild->history_from = history_exact_start(&monitor->stored);
    rebuild->is_edit = DatumGetBool(call_for_monitor("SELECT predrel._is_edited($1)", monitor, 0));
    rebuild->lacks_rows = DatumGetBool(call_for_monitor(
        "SELECT NOT predrel._is_intact(id) OR EXISTS (SELECT FROM predrel._missed WHERE monitor = "
        "m.id AND stamp IS NULL) FROM predrel._monitor m WHERE spec = $1",
        monitor, 0));
    rebuild->trusts_states =
        !rebuild->is_edit && strcmp(monitor->stored.stored_types, TextDatumGetCString(types)) == 0;
    rebuild->unedited = rebuild->is_edit && !monitor->fault ? monitor : NULL;
    rebuild->is_edit &= !rebuild->has_since;
    Caller caller = become_role(extension_owner(), SAFE_SEARCH_PATH);
    SPI_connect();
    spi_check(SPI_execute_with_args(
        "SELECT predrel._first_misses($1, $2)", 2, (Oid[]){INT4OID, TIMESTAMPTZOID},
        (Datum[]){Int32GetDatum(monitor->stored.id), TimestampTzGetDatum(rebuild->history_from)},
        NULL, false, 0));
    MemoryContextSwitchTo(memory);
    rebuild->first_misses = DatumGetJsonbPCopy(
        SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &(bool){false}));
    SPI_finish();
    become_caller(caller);
}

/* The rows that wait must not be lost, nor count twice. So the rebuild reads under their snapshot.
 */
static int64 work_off_first(Monitor *monitor, Rebuild *rebuild)
{
    if (is_polled(monitor))
        monitor_lock_sources(monitor);
    if (!monitor->stored.has_triggers)
        monitor_lock(monitor, LOCK_FOR_REMOVAL);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    if (!is_part(rebuild))
        queue_take_requests(monitor, REQUEST_REBUILD);
    CommandCounterIncrement();
    rebuild->snapshot = RegisterSnapshot(GetLatestSnapshot());
    /* What has changed outside the part must be repaired before it is marked as seen. */
    if (is_polled(monitor) && is_part(rebuild) &&
        poll_sources(xact_for(monitor), MOMENT_PAST, rebuild->snapshot) == POLL_FAILED)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot refresh a part of spec \"%s\", since its sources cannot be read",
                       monitor->stored.name),
                errhint("Call predrel.advance, whose warning gives the cause."));
    return setup_work_off(monitor, rebuild->snapshot);
}

static void renew(const Monitor *monitor, const Refresh *refresh)
{
    if (refresh->change_settings)
        refresh->change_settings(refresh->context);
    call_for_monitor("SELECT predrel._renew_monitor($1, $2)", monitor, refresh->types);
    monitor_announce_change(monitor->stored.name);
    chunks_start_over(&setup_existing_monitor(monitor->stored.name)->stored);
}

int64 monitor_refresh(Monitor *monitor, const Refresh *refresh)
{
    const char *name = monitor->stored.name;
    const Datum old_sources = sources_of(monitor);
    const bool is_renewed =
        refresh->change_settings || setup_needs_renewal(monitor, refresh->types);
    Rebuild rebuild = refresh->rebuild;
    int64 added = 0;
    if (is_renewed && (refresh->keys || is_part(&rebuild)))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot refresh a part of spec \"%s\", since the spec, a trigger or the "
                       "live table has changed",
                       name),
                errhint("Call predrel.refresh without since and keys."));
    chunks_start_over(&monitor->stored);
    if (refresh->keys)
        rebuild.keys = parse_keys(monitor_require(name), refresh->keys);
    if (is_renewed) {
        setup_shut_off(monitor, true);
        setup_wake(monitor);
    } else if (!monitor->fault || is_part(&rebuild))
        added = work_off_first(monitor_require(name), &rebuild);
    note_monitor_as_it_was(monitor, refresh->types, &rebuild);
    xact_discard(xact_for(monitor));
    if (is_renewed)
        renew(monitor, refresh);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    clear_missed(monitor, &rebuild);
    monitor_announce_change(name);
    rebuild.is_refresh = true;
    rebuild.has_stopped_writers = is_renewed;
    monitor = monitor_require(name);
    routes_store(monitor);
    if (rebuild.trusts_states && monitor->spec->attributes) {
        Snapshot snapshot =
            RegisterSnapshot(rebuild.snapshot ? rebuild.snapshot : GetLatestSnapshot());
        const int64 raised = assets_follow(xact_for(monitor), snapshot);
        added += Max(raised, 0);
        UnregisterSnapshot(snapshot);
    } else
        assets_copy(monitor, rebuild.snapshot);
    added += monitor_rebuild(xact_for(monitor), rebuild);
    UnregisterSnapshot(rebuild.snapshot);
    if (monitor->stored.keeps_changes) {
        change_log_publish(xact_for(monitor));
        call_for_monitor("SELECT predrel._adopt_alarms(m) FROM predrel._monitor m WHERE spec = $1",
                         monitor, 0);
    }
    /* This comes last, since it locks out even the readers of a table that is no longer a source.
     */
    if (is_renewed)
        call_as_extension(
            "SELECT predrel._drop_stray_triggers(m, $2) FROM predrel._monitor m WHERE spec = $1", 2,
            (Oid[]){TEXTOID, REGCLASSARRAYOID}, (Datum[]){CStringGetTextDatum(name), old_sources},
            NULL);
    return added;
}

Oid monitor_catch_up(const char *name)
{
    const Rebuild rebuild = {.history_from = MOMENT_PAST,
                             .is_refresh = true,
                             .is_first = true,
                             .has_stopped_writers = true};
    monitor_announce_change(name);
    Monitor *monitor = monitor_require(name);
    chunks_start_over(&monitor->stored);
    if (missed_any(&monitor->stored))
        clear_missed(monitor, &rebuild);
    routes_store(monitor);
    assets_copy(monitor, NULL);
    monitor_rebuild(xact_for(monitor), rebuild);
    setup_advise(monitor);
    return monitor->stored.live_table;
}
