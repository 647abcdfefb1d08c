#include "pg/live/launch/worker_launch.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/executor.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "pg/common/extension.h"
#include "pg/common/own_table.h"
#include "pg/common/role.h"
#include "pg/live/catalog/clock.h"
#include "pg/types/datums.h"

#define WORKER_LOCK 0x7072
#define LOOK_EVERY_MS 10000
/* By then a worker that the launcher started has either found that it is not wanted, or stays. */
#define PROBE_POLLS 100

static bool is_preloaded = false;
static bool is_requested = false; /* This transaction has called predrel.maintain. */

static BackgroundWorker describe(const char *type, const char *function)
{
    BackgroundWorker worker = {.bgw_flags =
                                   BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
                               .bgw_start_time = BgWorkerStart_RecoveryFinished,
                               .bgw_restart_time = BGW_NEVER_RESTART,
                               .bgw_library_name = "predrel"};
    strlcpy(worker.bgw_name, type, BGW_MAXLEN);
    strlcpy(worker.bgw_type, type, BGW_MAXLEN);
    strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
    return worker;
}

bool worker_register(Oid database, const WorkerOptions *options, BackgroundWorkerHandle **handle)
{
    BackgroundWorker worker = describe(options->only_role ? WORKER_TYPE " of a role" : WORKER_TYPE,
                                       "predrel_worker_main");
    worker.bgw_main_arg = ObjectIdGetDatum(database);
    worker.bgw_notify_pid = handle ? MyProcPid : 0;
    memcpy(worker.bgw_extra, options, sizeof(*options));
    return RegisterDynamicBackgroundWorker(&worker, handle);
}

LOCKTAG worker_lock(void)
{
    LOCKTAG tag;
    /* An abort keeps only advisory locks. SQL cannot take one whose last field is above 2. */
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0, 0, WORKER_LOCK);
    return tag;
}

static void sleep_for(long milliseconds)
{
    (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, milliseconds,
                    PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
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
    if (!worker_register(MyDatabaseId, &(WorkerOptions){pause}, &handle))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
                errmsg("could not start the predrel worker"),
                errhint("Raise max_worker_processes."));
    for (pgstat_clear_snapshot(); !running_worker(); pgstat_clear_snapshot()) {
        if (GetBackgroundWorkerPid(handle, &pid) == BGWH_STOPPED)
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
                    errmsg("the predrel worker stopped at once"),
                    errhint("The server log says why."));
        sleep_for(START_POLL_MS);
    }
    return running_worker();
}

int worker_start(Duration pause, bool restarts)
{
    if (pause < MIN_PAUSE || pause > USECS_PER_DAY)
        RAISE(FAULT_INVALID,
              psprintf("every must be from 10 ms to 1 day: '%s'", host_print_duration(pause)),
              .hint = "It is the pause between two rounds.");
    PreventCommandDuringRecovery("predrel.start_worker");
    /* Monitor ids begin at 1, so this lock is free to keep two callers from starting one each. */
    LockDatabaseObject(extension_relation("_monitor"), 0, 0, ExclusiveLock);
    call_as_extension(
        restarts ? "INSERT INTO predrel._restart VALUES ($1, $2, false) "
                   "ON CONFLICT (database) DO UPDATE SET every = $2, is_automatic = false"
                 : "INSERT INTO predrel._restart VALUES ($1, $2, true) "
                   "ON CONFLICT (database) DO UPDATE SET every = $2, is_automatic = true WHERE "
                   "_restart.every = '0'",
        2, (Oid[]){OIDOID, INTERVALOID},
        (Datum[]){ObjectIdGetDatum(MyDatabaseId), PointerGetDatum(interval_from_duration(pause))},
        NULL);
    pgstat_clear_snapshot();
    int pid = running_worker();
    return pid ? pid : launch_worker((long)(pause / 1000));
}

static bool some_monitor_needs_worker(void)
{
    ListCell *cell;
    foreach (cell, monitor_list()) {
        const MonitorRow *monitor = lfirst(cell);
        if (monitor->has_clock || (monitor->is_queued && monitor->can_repair))
            return true;
    }
    return false;
}

typedef struct Enrolment {
    bool exists;
    bool is_automatic;
    Duration pause; /* This is 0 after predrel.stop_worker. */
} Enrolment;

/* A copy of the database has the row too, but another OID. */
static Enrolment read_enrolment(void)
{
    Enrolment enrolment = {0};
    OwnTable table = own_table_open(TABLE_WORKER, AccessShareLock);
    OwnScan scan = own_scan_begin(&table, NULL, 1, (Datum[]){ObjectIdGetDatum(MyDatabaseId)});
    const TupleTableSlot *row = own_scan_next(&scan);
    if (row)
        enrolment = (Enrolment){.exists = true,
                                .is_automatic = DatumGetBool(row->tts_values[WORKER_IS_AUTOMATIC]),
                                .pause = duration_from_interval(
                                    DatumGetIntervalP(row->tts_values[WORKER_EVERY]), "every")};
    own_scan_end(&scan);
    own_table_close(&table);
    return enrolment;
}

long worker_restart_pause(void)
{
    if (!extension_is_current())
        return 0;
    const Enrolment enrolment = read_enrolment();
    return enrolment.is_automatic && !some_monitor_needs_worker() ? 0
                                                                  : (long)(enrolment.pause / 1000);
}

bool worker_enrol(void)
{
    if (!extension_is_current() || read_enrolment().exists)
        return false;
    call_as_extension(
        "INSERT INTO predrel._restart VALUES ($1, '1 s', true) ON CONFLICT DO NOTHING", 1,
        (Oid[]){OIDOID}, (Datum[]){ObjectIdGetDatum(MyDatabaseId)}, NULL);
    return true;
}

bool monitor_is_in_use(const MonitorRow *monitor)
{
    return own_table_has_row(TABLE_IN_USE, 2,
                             (Datum[]){Int32GetDatum(monitor->id), ObjectIdGetDatum(MyDatabaseId)});
}

/* Rows are only added, so writers never wait for each other. */
void worker_note_use(Monitor *monitor)
{
    if (monitor->is_in_use || !extension_is_current())
        return;
    monitor->is_in_use = monitor_is_in_use(&monitor->stored);
    if (monitor->is_in_use)
        return;
    OwnTable table = own_table_open(TABLE_IN_USE, RowExclusiveLock);
    own_table_insert(
        &table, 2,
        (NullableDatum[]){{Int32GetDatum(monitor->stored.id)}, {ObjectIdGetDatum(MyDatabaseId)}});
    own_table_close(&table);
}

bool worker_is_running(void)
{
    const LOCKTAG lock = worker_lock();
    if (LockAcquire(&lock, ShareLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
        return true;
    LockRelease(&lock, ShareLock, true);
    return false;
}

static void revive(int level_without_slot)
{
    if (!worker_register(MyDatabaseId, &(WorkerOptions){.is_revived = true, .enrols = true}, NULL))
        ereport(level_without_slot, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
                errmsg("could not start the predrel worker, so time does not pass for monitors"),
                errhint("Raise max_worker_processes. Later writes try again."));
}

/* A worker that started before the commit would find no monitor, and leave. */
static void start_after_commit(XactEvent event, void *unused)
{
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
        return;
    if (is_requested && event == XACT_EVENT_COMMIT && !worker_is_running())
        revive(WARNING);
    is_requested = false;
}

void worker_request(void)
{
    static bool is_listening = false;
    if (!is_listening)
        RegisterXactCallback(start_after_commit, NULL);
    is_listening = true;
    if (worker_enrol() && !is_preloaded)
        ereport(NOTICE,
                errmsg("after a restart of the server, the predrel worker starts only at the first "
                       "use of predrel"),
                errhint("To have it start at once, add predrel to shared_preload_libraries."));
    is_requested = read_enrolment().pause > 0;
}

void worker_revive(bool is_write)
{
    static TimestampTz next_look[2] = {0};
    const TimestampTz now = GetCurrentTransactionStartTimestamp();
    if (now < next_look[is_write] || RecoveryInProgress() ||
        (MyBgworkerEntry && (!is_write || strcmp(MyBgworkerEntry->bgw_type, WORKER_TYPE) == 0)) ||
        IsBinaryUpgrade || creating_extension)
        return;
    next_look[is_write] = TimestampTzPlusMilliseconds(now, LOOK_EVERY_MS);
    if (!is_requested && extension_is_current() && !worker_is_running() &&
        (read_enrolment().exists ? worker_restart_pause() > 0
                                 : is_write && some_monitor_needs_worker()))
        revive(LOG);
}

static ExecutorStart_hook_type next_hook;

static void start_executor(QueryDesc *query, int flags)
{
    worker_revive(false);
    (next_hook ? next_hook : standard_ExecutorStart)(query, flags);
}

void worker_install_revival(void)
{
    next_hook = ExecutorStart_hook;
    ExecutorStart_hook = start_executor;
}

/* A query on predrel.status loads the library only for this, when the executor has started. */
SQL_FUNCTION(predrel_now)
{
    worker_revive(false);
    PG_RETURN_TIMESTAMPTZ(monitor_now());
}

static List *list_databases(void)
{
    List *databases = NIL;
    StartTransactionCommand();
    Relation table = table_open(DatabaseRelationId, AccessShareLock);
    TableScanDesc scan = table_beginscan_catalog(table, 0, NULL);
    MemoryContext transaction = MemoryContextSwitchTo(TopMemoryContext);
    for (HeapTuple row; (row = heap_getnext(scan, ForwardScanDirection));) {
        const FormData_pg_database *database = (Form_pg_database)GETSTRUCT(row);
        if (database->datallowconn && !database->datistemplate)
            databases = lappend_oid(databases, database->oid);
    }
    MemoryContextSwitchTo(transaction);
    table_endscan(scan);
    table_close(table, AccessShareLock);
    CommitTransactionCommand();
    return databases;
}

PGDLLEXPORT void predrel_launcher_main(Datum unused);

/* Only a database itself knows whether it wants a worker, so each gets one that looks. */
void predrel_launcher_main(Datum unused)
{
    ListCell *cell;
    pqsignal(SIGTERM, die);
    BackgroundWorkerUnblockSignals();
    BackgroundWorkerInitializeConnection(NULL, NULL, 0);
    foreach (cell, list_databases()) {
        BackgroundWorkerHandle *handle;
        if (!worker_register(lfirst_oid(cell), &(WorkerOptions){.is_revived = true}, &handle))
            ereport(LOG,
                    errmsg("could not start the predrel worker of database %u", lfirst_oid(cell)),
                    errhint("Raise max_worker_processes."));
        else
            for (int polls = 0;
                 polls < PROBE_POLLS && GetBackgroundWorkerPid(handle, &(pid_t){0}) != BGWH_STOPPED;
                 polls++)
                sleep_for(START_POLL_MS);
    }
    /* One that has ended would not be started again after a crash. */
    for (;;)
        sleep_for(INT_MAX);
}

void worker_register_launcher(void)
{
    BackgroundWorker launcher = describe("predrel launcher", "predrel_launcher_main");
    launcher.bgw_restart_time = 1;
    is_preloaded = true;
    RegisterBackgroundWorker(&launcher);
}
