/* The background worker: one for each database, which drains queues and advances by the clock. */
#include "pg/live/step.h"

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

#include "pg/extension.h"
#include "pg/query/arguments.h"

/* sql/install looks for the worker by this name. */
#define WORKER_TYPE "predrel worker"
#define MIN_PAUSE (INT64_C(10) * 1000)
#define START_POLL_MS 10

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
    begin_transaction("looking for work");
    if (!OidIsValid(get_extension_oid("predrel", true)))
        proc_exit(0);
    SPI_connect();
    SPI_execute("SELECT spec FROM predrel._monitor m WHERE delay IS NOT NULL OR EXISTS (SELECT "
                "FROM predrel._queue WHERE monitor = m.id) ORDER BY depth, spec",
                true, 0);
    MemoryContextSwitchTo(memory);
    for (uint64 i = 0; i < SPI_processed; i++)
        names = lappend(names, SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));
    SPI_finish();
    commit_transaction();
    return names;
}

static void serve(const char *name)
{
    begin_transaction(psprintf("serving spec \"%s\"", name));
    Monitor *monitor = monitor_hold(name, monitor_find);
    if (monitor && !monitor->fault)
        step_run(inbox_for(monitor), &(StepRequest){monitor->delay == UNBOUNDED
                                                        ? MOMENT_PAST
                                                        : GetCurrentTimestamp() - monitor->delay,
                                                    monitor->is_queued});
    commit_transaction();
}

/* An error, from a user's trigger say, is logged, and must not hold up other monitors. */
static void serve_or_log(const char *name, MemoryContext memory)
{
    PG_TRY();
    {
        serve(name);
    }
    PG_CATCH();
    {
        HOLD_INTERRUPTS();
        EmitErrorReport();
        AbortOutOfAnyTransaction();
        FlushErrorState();
        RESUME_INTERRUPTS();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(memory);
}

PGDLLEXPORT void predrel_worker_main(Datum database);

void predrel_worker_main(Datum database)
{
    MemoryContext memory =
        AllocSetContextCreate(TopMemoryContext, WORKER_TYPE, ALLOCSET_DEFAULT_SIZES);
    long pause;
    memcpy(&pause, MyBgworkerEntry->bgw_extra, sizeof(pause));
    pqsignal(SIGHUP, SignalHandlerForConfigReload);
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnectionByOid(DatumGetObjectId(database), InvalidOid, 0);
    /* The database's owner can set these, and this is a superuser. */
    SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_SUSET, PGC_S_OVERRIDE);
    SetConfigOption("default_transaction_isolation", "read committed", PGC_SUSET, PGC_S_OVERRIDE);

    for (;;) {
        ListCell *cell;
        MemoryContextSwitchTo(memory);
        MemoryContextReset(memory);
        List *names = specs_with_work();
        foreach (cell, names)
            serve_or_log(lfirst(cell), memory);
        pgstat_report_stat(false);

        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, pause,
                        PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
        if (ConfigReloadPending) {
            ConfigReloadPending = false;
            ProcessConfigFile(PGC_SIGHUP);
        }
    }
}

/* 0 if there is none. */
static int running_worker(void)
{
    bool is_null;
    SPI_connect();
    SPI_execute("SELECT predrel._worker()", false, 0);
    int pid =
        DatumGetInt32(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &is_null));
    SPI_finish();
    return is_null ? 0 : pid;
}

static int launch_worker(long pause)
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
                               .bgw_notify_pid = MyProcPid};
    BackgroundWorkerHandle *handle;
    pid_t pid;
    memcpy(worker.bgw_extra, &pause, sizeof(pause));
    if (!RegisterDynamicBackgroundWorker(&worker, &handle))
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

SQL_FUNCTION(predrel_start_worker)
{
    require_argument(fcinfo, 0, "every");
    Duration pause = duration_from_interval(PG_GETARG_INTERVAL_P(0), "every");
    if (pause < MIN_PAUSE || pause > USECS_PER_DAY)
        RAISE(FAULT_INVALID,
              psprintf("every must be from 10 ms to 1 day: '%s'", host_print_duration(pause)),
              .hint = "It is the pause between two rounds.");
    PreventCommandDuringRecovery("predrel.start_worker");
    /* Monitor ids begin at 1, so this lock is free to keep two callers from starting one each. */
    LockDatabaseObject(extension_relation("_monitor"), 0, 0, ExclusiveLock);
    pgstat_clear_snapshot();
    int pid = running_worker();
    PG_RETURN_INT32(pid ? pid : launch_worker((long)(pause / 1000)));
}
