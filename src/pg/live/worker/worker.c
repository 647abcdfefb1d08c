/* The background worker: drains the queues of a database, and lets time pass for its monitors. */
#include "pg/live/launch/worker_launch.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/extension.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/live/apply/commit.h"
#include "pg/live/catalog/clock.h"
#include "pg/live/input/advance.h"
#include "pg/live/store/queue_table.h"
#include "pg/live/store/state.h"
#include "pg/live/worker/role_turns.h"

#define RETRY_MS 1000
#define LOCK_POLLS 5
/* Writers of these keys wait until the worker commits. */
#define KEYS_PER_TRANSACTION 100
/* After this long, a monitor's other keys wait for the next round. */
#define MONITOR_MS 1000

static void begin_transaction(const char *activity)
{
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    pgstat_report_activity(STATE_RUNNING, activity);
}

static void commit_transaction(void)
{
    PopActiveSnapshot();
    CommitTransactionCommand();
    pgstat_report_activity(STATE_IDLE, NULL);
}

/* A call of maintain that still saw this worker has started none, so this looks once more. */
static void leave(void)
{
    const LOCKTAG only_one = worker_lock();
    LockRelease(&only_one, ExclusiveLock, true);
    AcceptInvalidationMessages();
    if (worker_restart_pause() > 0)
        worker_register(MyDatabaseId, &(WorkerOptions){.is_revived = true}, NULL);
    proc_exit(0);
}

static bool has_work(const MonitorRow *monitor)
{
    return (clock_advances_to(monitor) != MOMENT_PAST || queue_has_work(monitor->id, false) ||
            state_has_due_keys(monitor, monitor_now())) &&
           (!monitor->can_repair || monitor_is_in_use(monitor));
}

typedef struct Worker {
    WorkerOptions options;
    MemoryContext memory; /* This lasts for one round. */
    List *monitors;       /* These are still to be served in it. */
    bool has_several_roles;
    List *locked; /* It could not lock the monitors with these ids, and leaves them alone for a
                     while. */
    TimestampTz retry_at;
    TimestampTz next_round;
} Worker;

static List *monitors_with_work(Worker *worker)
{
    WorkerOptions *options = &worker->options;
    List *found = NIL;
    ListCell *cell;
    begin_transaction("looking for work");
    if (options->enrols)
        worker_enrol();
    options->enrols = false;
    if (options->is_revived)
        options->pause = worker_restart_pause();
    if (options->pause == 0)
        leave();
    if (!OidIsValid(get_extension_oid("predrel", true)))
        ereport(FATAL,
                errmsg("the predrel worker stops, since the extension is not installed here"),
                errhint("If it was just created, commit that first."));
    if (!options->only_role && extension_is_current() && own_table_has_row(TABLE_SHELF, 0, NULL))
        call_as_extension("SELECT predrel._end_shelves(NULL)", 0, NULL, NULL, NULL);
    MemoryContextSwitchTo(worker->memory);
    List *all = extension_is_current() ? monitor_list() : NIL;
    worker->has_several_roles = false;
    foreach (cell, all) {
        MonitorRow *monitor = lfirst(cell);
        worker->has_several_roles |= monitor->owner != ((MonitorRow *)linitial(all))->owner;
        if ((!options->only_role || monitor->owner == options->only_role) &&
            !list_member_int(worker->locked, monitor->id) && has_work(monitor))
            found = lappend(found, monitor);
    }
    commit_transaction();
    return found;
}

/* Returns whether more keys may be due. */
static bool serve_some_keys(const char *name)
{
    int64 due_keys = 0;
    begin_transaction(psprintf("serving spec \"%s\"", name));
    Monitor *monitor = monitor_hold(name, monitor_find);
    if (monitor && !monitor->fault) {
        const MonitorRow *row = &monitor->stored;
        const Moment to = clock_advances_to(row);
        due_keys = to == MOMENT_PAST ? KEYS_PER_TRANSACTION : 0;
        monitor_advance(xact_for(monitor),
                        (ApplyRequest){.advances_to = to, .due_keys = &due_keys});
    }
    commit_transaction();
    return due_keys == KEYS_PER_TRANSACTION;
}

static void serve(const char *name)
{
    const TimestampTz turn_ends = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), MONITOR_MS);
    while (serve_some_keys(name) && GetCurrentTimestamp() < turn_ends)
        CHECK_FOR_INTERRUPTS();
}

static void serve_next(Worker *worker)
{
    if (worker->monitors == NIL) {
        MemoryContextReset(worker->memory);
        worker->next_round =
            TimestampTzPlusMilliseconds(GetCurrentTimestamp(), worker->options.pause);
        List *monitors = monitors_with_work(worker);
        MemoryContextSwitchTo(worker->memory);
        worker->monitors = lcons(NULL, monitors);
        turns_begin_round();
        return;
    }
    const MonitorRow *monitor = linitial(worker->monitors);
    if (!worker->has_several_roles || worker->options.only_role || turn_begin(monitor->owner))
        serve(monitor->name);
    turn_end();
}

/* An error or a cancel is logged, and must not hold up other monitors. */
static void recover(Worker *worker)
{
    HOLD_INTERRUPTS();
    bool is_locked = geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE && worker->monitors != NIL;
    if (!turn_end() && !is_locked)
        EmitErrorReport();
    disable_all_timeouts(false);
    QueryCancelPending = false;
    AbortOutOfAnyTransaction();
    MemoryContextSwitchTo(TopMemoryContext);
    FlushErrorState();
    if (is_locked && worker->locked == NIL)
        worker->retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RETRY_MS);
    if (is_locked)
        worker->locked =
            lappend_int(worker->locked, ((MonitorRow *)linitial(worker->monitors))->id);
    pgstat_report_activity(STATE_IDLE, NULL);
    RESUME_INTERRUPTS();
}

/*
 * A command that drops, renames or copies the database locks it, and then waits a few seconds for
 * its sessions to end. The successor waits at that lock, and goes on if the database is still
 * there.
 */
static void give_way_to_database_commands(const Worker *worker)
{
    LOCKTAG database;
    SET_LOCKTAG_OBJECT(database, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
    if (LockAcquire(&database, RowExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL) {
        LockRelease(&database, RowExclusiveLock, true);
        return;
    }
    ereport(LOG, errmsg("the predrel worker gives way to a command on its database"),
            worker_register(MyDatabaseId, &worker->options, NULL)
                ? 0
                : errhint("No slot was free for its successor. Call predrel.start_worker."));
    proc_exit(0);
}

static void rest(Worker *worker)
{
    pgstat_report_stat(false);
    do {
        long left = TimestampDifferenceMilliseconds(GetCurrentTimestamp(), worker->next_round);
        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                        Max(MIN_PAUSE / 1000, Min(left, RETRY_MS)), PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
        give_way_to_database_commands(worker);
    } while (GetCurrentTimestamp() < worker->next_round);
    if (ConfigReloadPending) {
        ConfigReloadPending = false;
        ProcessConfigFile(PGC_SIGHUP);
    }
    if (GetCurrentTimestamp() >= worker->retry_at) {
        list_free(worker->locked);
        worker->locked = NIL;
    }
}

/* The database's owner can set these, and this is a superuser. Writers queue behind a worker that
 * waits for a lock. */
static void pin_settings(void)
{
    static const char *const settings[][2] = {
        {"search_path", SAFE_SEARCH_PATH},
        {"role", "none"},
        {"default_transaction_isolation", "read committed"},
        {"default_transaction_read_only", "off"},
        {"lock_timeout", "100ms"},
        {"exit_on_error", "off"},
        {HAS_TRANSACTION_TIMEOUT ? "transaction_timeout" : "statement_timeout", "0"}};
    StartTransactionCommand();
    for (size_t i = 0; i < lengthof(settings); i++)
        SetConfigOption(settings[i][0], settings[i][1], PGC_SUSET, PGC_S_OVERRIDE);
    CommitTransactionCommand();
}

/* start_worker cannot see a successor that still waits to connect. A writer holds the lock for a
 * moment, to see whether there is a worker. */
static void require_no_other_worker(const Worker *worker)
{
    const LOCKTAG only_one = worker_lock();
    for (int polls = 0; LockAcquire(&only_one, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL;
         polls++) {
        if (polls == LOCK_POLLS && worker->options.is_revived)
            proc_exit(0);
        if (polls == LOCK_POLLS)
            ereport(FATAL, errmsg("this database has a predrel worker already"));
        pg_usleep(START_POLL_MS * 1000L);
    }
}

PGDLLEXPORT void predrel_worker_main(Datum database);

void predrel_worker_main(Datum database)
{
    static Worker worker;
    worker.memory = AllocSetContextCreate(TopMemoryContext, WORKER_TYPE, ALLOCSET_DEFAULT_SIZES);
    memcpy(&worker.options, MyBgworkerEntry->bgw_extra, sizeof(worker.options));
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
    pin_settings();
    if (!worker.options.only_role)
        require_no_other_worker(&worker);
    turns_install(&worker.options);

    do {
        MemoryContextSwitchTo(worker.memory);
        PG_TRY();
        {
            if (worker.monitors == NIL && !worker.options.only_role)
                rest(&worker);
            serve_next(&worker);
        }
        PG_CATCH();
        {
            recover(&worker);
        }
        PG_END_TRY();
        worker.monitors = list_delete_first(worker.monitors);
    } while (worker.monitors != NIL || !worker.options.only_role);
}
