#include "pg/monitor/worker.h"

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
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"

#include "pg/common/extension.h"
#include "pg/monitor/commit.h"
#include "pg/monitor/apply.h"
#include "pg/monitor/queue_table.h"
#include "pg/monitor/state.h"

/* sql/install looks for the worker by this name. */
#define WORKER_TYPE "predrel worker"
#define MIN_PAUSE (INT64_C(10) * 1000)
#define START_POLL_MS 10
#define RETRY_MS 1000
#define WORKER_LOCK 0x7072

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

static List *specs_with_work(void)
{
    MemoryContext memory = CurrentMemoryContext;
    List *names = NIL;
    ListCell *cell;
    begin_transaction("looking for work");
    if (!OidIsValid(get_extension_oid("predrel", true)))
        ereport(FATAL,
                errmsg("the predrel worker stops, since the extension is not installed here"),
                errhint("If it was just created, commit that first."));
    MemoryContextSwitchTo(memory);
    foreach (cell, monitor_list()) {
        const MonitorRow *row = lfirst(cell);
        if (row->delay != UNBOUNDED || queue_has_work(row->id, false))
            names = lappend(names, pstrdup(row->name));
    }
    commit_transaction();
    return names;
}

static void serve(const char *name)
{
    begin_transaction(psprintf("serving spec \"%s\"", name));
    Monitor *monitor = monitor_hold(name, monitor_find);
    if (monitor && !monitor->fault)
        apply_waiting_rows(xact_for(monitor),
                           &(ApplyRequest){monitor->stored.delay == UNBOUNDED
                                               ? MOMENT_PAST
                                               : GetCurrentTimestamp() - monitor->stored.delay,
                                           true});
    commit_transaction();
}

typedef struct Worker {
    long pause;
    MemoryContext memory; /* of the round */
    List *names;          /* still to be served in it */
    List *locked;         /* the monitors that it could not lock, and leaves alone for a while */
    TimestampTz retry_at;
    TimestampTz next_round;
} Worker;

static void serve_next(Worker *worker)
{
    if (worker->names == NIL) {
        MemoryContextReset(worker->memory);
        worker->next_round = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), worker->pause);
        worker->names = lcons(NULL, specs_with_work());
    } else if (!list_member(worker->locked, makeString(linitial(worker->names))))
        serve(linitial(worker->names));
}

/* An error or a cancel is logged, and must not hold up other monitors. */
static void recover(Worker *worker)
{
    HOLD_INTERRUPTS();
    bool is_locked = geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE && worker->names != NIL;
    if (!is_locked)
        EmitErrorReport();
    disable_all_timeouts(false);
    QueryCancelPending = false;
    AbortOutOfAnyTransaction();
    MemoryContextSwitchTo(TopMemoryContext);
    FlushErrorState();
    if (is_locked && worker->locked == NIL)
        worker->retry_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RETRY_MS);
    if (is_locked)
        worker->locked = lappend(worker->locked, makeString(pstrdup(linitial(worker->names))));
    pgstat_report_activity(STATE_IDLE, NULL);
    RESUME_INTERRUPTS();
}

static bool register_worker(long pause, pid_t caller, BackgroundWorkerHandle **handle)
{
    BackgroundWorker worker = {.bgw_name = WORKER_TYPE,
                               .bgw_type = WORKER_TYPE,
                               .bgw_flags =
                                   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
                               .bgw_start_time = BgWorkerStart_RecoveryFinished,
                               .bgw_restart_time = BGW_NEVER_RESTART,
                               .bgw_library_name = "predrel",
                               .bgw_function_name = "predrel_worker_main",
                               .bgw_main_arg = ObjectIdGetDatum(MyDatabaseId),
                               .bgw_notify_pid = caller};
    memcpy(worker.bgw_extra, &pause, sizeof(pause));
    return RegisterDynamicBackgroundWorker(&worker, handle);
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
            register_worker(worker->pause, 0, NULL)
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
    for (; worker->locked != NIL && GetCurrentTimestamp() >= worker->retry_at;
         worker->locked = list_delete_last(worker->locked)) {
        pfree(strVal(llast(worker->locked)));
        pfree(llast(worker->locked));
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

/* start_worker cannot see a successor that still waits to connect. */
static void require_no_other_worker(void)
{
    LOCKTAG only_one;
    /* An abort keeps only advisory locks. SQL cannot take one whose last field is above 2. */
    SET_LOCKTAG_ADVISORY(only_one, MyDatabaseId, 0, 0, WORKER_LOCK);
    if (LockAcquire(&only_one, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
        ereport(FATAL, errmsg("this database has a predrel worker already"));
}

PGDLLEXPORT void predrel_worker_main(Datum database);

void predrel_worker_main(Datum database)
{
    static Worker worker;
    worker.memory = AllocSetContextCreate(TopMemoryContext, WORKER_TYPE, ALLOCSET_DEFAULT_SIZES);
    memcpy(&worker.pause, MyBgworkerEntry->bgw_extra, sizeof(worker.pause));
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
    pin_settings();
    require_no_other_worker();

    for (;;) {
        MemoryContextSwitchTo(worker.memory);
        PG_TRY();
        {
            if (worker.names == NIL)
                rest(&worker);
            serve_next(&worker);
        }
        PG_CATCH();
        {
            recover(&worker);
        }
        PG_END_TRY();
        worker.names = list_delete_first(worker.names);
    }
}

/* 0 if there is none. */
static int running_worker(void)
{
    bool is_null;
    SPI_connect();
    spi_check(SPI_execute("SELECT predrel._worker()", false, 0));
    int pid =
        DatumGetInt32(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null));
    SPI_finish();
    return is_null ? 0 : pid;
}

static int launch_worker(long pause)
{
    BackgroundWorkerHandle *handle;
    pid_t pid;
    if (!register_worker(pause, MyProcPid, &handle))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
                errmsg("could not start the predrel worker"),
                errhint("Raise max_worker_processes."));
    for (pgstat_clear_snapshot(); !running_worker(); pgstat_clear_snapshot()) {
        if (GetBackgroundWorkerPid(handle, &pid) == BGWH_STOPPED)
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
                    errmsg("the predrel worker stopped at once"),
                    errhint("The server log says why."));
        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, START_POLL_MS,
                        PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
    return running_worker();
}

int worker_start(Duration pause)
{
    if (pause < MIN_PAUSE || pause > USECS_PER_DAY)
        RAISE(FAULT_INVALID,
              psprintf("every must be from 10 ms to 1 day: '%s'", host_print_duration(pause)),
              .hint = "It is the pause between two rounds.");
    PreventCommandDuringRecovery("predrel.start_worker");
    /* Monitor ids begin at 1, so this lock is free to keep two callers from starting one each. */
    LockDatabaseObject(extension_relation("_monitor"), 0, 0, ExclusiveLock);
    pgstat_clear_snapshot();
    int pid = running_worker();
    return pid ? pid : launch_worker((long)(pause / 1000));
}
