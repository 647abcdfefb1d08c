#include "pg/live/worker/role_turns.h"

#include "storage/ipc.h"
#include "storage/latch.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#define TURN_MS 1000
#define CANCEL_EVERY_MS 100
/* A role's code can catch a cancel. After this many, the worker ends and leaves a successor. */
#define MAX_CANCELS 3
/* After this long, the worker serves the slow roles itself again. */
#define PARDON_MS (10 * 60 * 1000)

typedef struct RoleTime {
    Oid role;
    int64 used; /* These are the microseconds of this round. */
    BackgroundWorkerHandle *process;
} RoleTime;

static WorkerOptions *options;
static VECTOR(RoleTime) roles;
static RoleTime *turn = NULL;
static TimestampTz turn_began;
static TimestampTz slow_since;
static TimeoutId timer;
static volatile sig_atomic_t cancels = 0;
static volatile sig_atomic_t is_told_to_stop = false;

static void cancel_turn(void)
{
    if (++cancels > MAX_CANCELS)
        ProcDiePending = true;
    InterruptPending = QueryCancelPending = true;
}

static void stop(SIGNAL_ARGS)
{
    is_told_to_stop = true;
    die(postgres_signal_arg);
}

static void note_slow(Oid role)
{
    options->slow_roles[Min(options->slow_count, MAX_SLOW_ROLES - 1)] = role;
    options->slow_count = Min(options->slow_count + 1, MAX_SLOW_ROLES);
    slow_since = GetCurrentTimestamp();
}

static void leave_successor(int code, Datum unused)
{
    if (!turn || is_told_to_stop)
        return;
    note_slow(turn->role);
    worker_register(MyDatabaseId, options, NULL);
}

void turns_install(WorkerOptions *given)
{
    options = given;
    slow_since = GetCurrentTimestamp();
    timer = RegisterTimeout(USER_TIMEOUT, cancel_turn);
    pqsignal(SIGTERM, stop);
    on_shmem_exit(leave_successor, 0);
}

void turns_begin_round(void)
{
    if (TimestampDifferenceExceeds(slow_since, GetCurrentTimestamp(), PARDON_MS))
        options->slow_count = 0;
    FOR_EACH (time, roles)
        time->used = 0;
}

static RoleTime *time_of(Oid role)
{
    FOR_EACH (time, roles)
        if (time->role == role)
            return time;
    MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
    PUSH(roles) = (RoleTime){.role = role};
    MemoryContextSwitchTo(caller);
    return &LAST(roles);
}

/* Returns false if no slot is free. */
static bool start_own_process(RoleTime *time)
{
    MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
    const bool is_started = worker_register(
        MyDatabaseId, &(WorkerOptions){.pause = options->pause, .only_role = time->role},
        &time->process);
    MemoryContextSwitchTo(caller);
    return is_started;
}

bool turn_begin(Oid role)
{
    RoleTime *time = time_of(role);
    if (time->process &&
        (time->used > 0 || GetBackgroundWorkerPid(time->process, &(pid_t){0}) != BGWH_STOPPED))
        return false;
    if (time->process)
        pfree(time->process);
    time->process = NULL;
    for (int i = 0; i < options->slow_count; i++) {
        if (options->slow_roles[i] == role) {
            time->used++;
            return !start_own_process(time);
        }
    }
    turn = time;
    turn_began = GetCurrentTimestamp();
    enable_timeout_every(timer, TimestampTzPlusMilliseconds(turn_began - time->used, TURN_MS),
                         CANCEL_EVERY_MS);
    return true;
}

bool turn_end(void)
{
    disable_timeout(timer, false);
    const bool was_cancelled = cancels > 0;
    if (turn)
        turn->used += GetCurrentTimestamp() - turn_began;
    if (turn && was_cancelled) {
        QueryCancelPending = false;
        note_slow(turn->role);
    }
    cancels = 0;
    turn = NULL;
    return was_cancelled;
}
