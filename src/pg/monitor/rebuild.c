/*
 * State refers to solutions by their ids, and those that are in the live table already must keep
 * theirs. So detection runs twice: a rehearsal, whose solutions are paired with the old ones, and
 * then for real. Writers need not be locked out: rows that the snapshot misses reach the new state
 * when their transactions commit.
 */
#include "pg/monitor/rebuild.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/monitor/commit.h"
#include "pg/monitor/pairing.h"
#include "pg/monitor/queue_table.h"
#include "pg/scan/progress.h"

typedef struct Rebuild {
    SolutionSink sink;
    Pieces pieces;
    Retention retention;
    Pairing pairing;
    bool is_rehearsal;
    int64 number;       /* of the current solution */
    bool is_off_script; /* the key has declined a solution, which the rehearsal did not */
    int64 withheld;
} Rebuild;

/* After the first piece, the stored states are the new ones. */
static bool begin_key(Applier *applier, const bytea *past)
{
    Rebuild *rebuild = applier->hooks->context;
    rebuild->is_off_script = false;
    if (rebuild->pieces.is_first)
        return retention_begin_key(&rebuild->retention, applier, past);
    applier_load(applier->driver, past);
    return true;
}

static int64 add_solution(Applier *applier, const Solution *solution)
{
    Rebuild *rebuild = applier->hooks->context;
    bool needs_update = false;
    if (rebuild->is_rehearsal) {
        solution_buffer_put(&rebuild->pairing.found, ++rebuild->number);
        return rebuild->number;
    }
    progress_add_solutions(1);
    int64 solution_id = rebuild->is_off_script
                            ? NO_SOLUTION_ID
                            : pairing_find(&rebuild->pairing, ++rebuild->number, &needs_update);
    if (needs_update)
        sink_update(applier->sink, solution_id);
    if (solution_id != NO_SOLUTION_ID)
        return solution_id;
    if (!rebuild->pieces.is_first || !retention_doubts(&rebuild->retention, solution))
        return sink_add(applier->sink);
    rebuild->withheld++;
    rebuild->is_off_script = applier->monitor->spec->mode == MODE_FIRST;
    return NO_SOLUTION_ID;
}

static void update_solution(Applier *applier, int64 solution_id)
{
    Rebuild *rebuild = applier->hooks->context;
    if (rebuild->is_rehearsal)
        solution_buffer_put(&rebuild->pairing.found, solution_id);
    else
        sink_update(applier->sink, solution_id);
}

static void replay(void *context)
{
    Rebuild *rebuild = context;
    Pieces *pieces = &rebuild->pieces;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel replay", ALLOCSET_DEFAULT_SIZES);
    rebuild->number = 0;
    while (pieces_next(pieces)) {
        MemoryContext caller = MemoryContextSwitchTo(memory);
        StateTable table = state_table_open(rebuild->retention.monitor, true);
        Applier *applier = applier_new(&rebuild->sink, pieces->load, &table);
        applier->hooks =
            &(ApplyHooks){begin_key, add_solution, update_solution, rebuild, pieces->is_first};
        applier->delivery.updates_ongoing = pieces->is_last;
        applier->delivery.advances_to = pieces->is_last ? rebuild->retention.advanced : MOMENT_PAST;
        rebuild->retention.old = NULL;
        applier_visit_keys(applier);
        state_table_close(&table);
        MemoryContextSwitchTo(caller);
        MemoryContextReset(memory);
    }
    pieces_rewind(pieces);
    MemoryContextDelete(memory);
}

static bool has_solutions(const Monitor *monitor)
{
    SPI_connect();
    spi_check(SPI_execute(psprintf("SELECT FROM %s LIMIT 1", monitor->live.name), true, 0));
    bool found = SPI_processed > 0;
    SPI_finish();
    return found;
}

static void read_sources(void *context, Load *load)
{
    load_sources(load);
    progress_set_phase(PHASE_DETECTING);
}

static void read_and_replay(void *context)
{
    Rebuild *rebuild = context;
    XactBuffer *buffer = rebuild->sink.buffer;
    const Monitor *monitor = buffer->monitor;
    /* Binding locks the sources, and writers take those locks before the monitor's. */
    const Binding *binding = binding_new(monitor->spec);
    Selection selection = selection_of_all(binding);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    const char *fault = live_table_hold(&monitor->live, AccessShareLock);
    if (fault)
        RAISE(FAULT_UNKNOWN, fault);
    rebuild->retention.advanced = monitor_advance_row(monitor, MOMENT_PAST);

    PushActiveSnapshot(GetLatestSnapshot());
    queue_clear(monitor, GetActiveSnapshot(), &buffer->notifications, xact_tag());
    rebuild->pieces = (Pieces){binding, &selection, read_sources};
    retention_survey(&rebuild->retention, &rebuild->pieces);
    if (has_solutions(monitor)) {
        rebuild->pairing.found = (SolutionBuffer){&monitor->live, CurrentResourceOwner,
                                                  tuplestore_begin_heap(false, false, work_mem)};
        rebuild->is_rehearsal = true;
        rehearse(replay, rebuild);
        rebuild->is_rehearsal = false;
        pairing_run(&rebuild->pairing, &rebuild->sink, rebuild->retention.kept_before,
                    retention_recalled_keys(&rebuild->retention));
    }
    replay(rebuild);
    pairing_close(&rebuild->pairing);
    pieces_close(&rebuild->pieces);
    PopActiveSnapshot();
}

/* A monitor takes a deleted row for retention, and would keep what it has made of it. */
static void warn_readers(const Monitor *monitor, Moment from)
{
    Span stamp = span_exact(from, from);
    Miss miss = {"withdrawn",
                 psprintf("A refresh of spec \"%s\" withdrew solutions that it had taken.",
                          monitor->stored.name),
                 .stamp = &stamp};
    ListCell *cell;
    foreach (cell, monitor_list())
        if (monitor_reads(lfirst(cell), monitor->stored.live_table))
            missed_note(lfirst(cell), &miss);
}

int64 monitor_rebuild(Monitor *monitor, Recollection recollection)
{
    XactBuffer *buffer = xact_for(monitor);
    Rebuild rebuild = {sink_new(buffer, NULL), .retention = {monitor, recollection}};
    xact_discard(buffer);
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    buffer->busy_since = GetCurrentSubTransactionId();
    progress_run(monitor->spec, read_and_replay, &rebuild);
    buffer->busy_since = InvalidSubTransactionId;
    become_caller(caller);
    if (rebuild.sink.withdrawn_from != MOMENT_FUTURE)
        warn_readers(monitor, rebuild.sink.withdrawn_from);
    if (rebuild.withheld > 0)
        ereport(NOTICE,
                errmsg(INT64_FORMAT
                       " %s not added, since purged rows may be the only reason for %s",
                       rebuild.withheld, rebuild.withheld == 1 ? "solution was" : "solutions were",
                       rebuild.withheld == 1 ? "it" : "them"),
                errhint("predrel.detect shows what the remaining rows alone give."));
    return rebuild.sink.added;
}
