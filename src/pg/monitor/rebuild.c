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

typedef struct CatchUp {
    SolutionSink sink;
    Pieces pieces;
    Retention retention;
    Pairing pairing;
    bool is_rehearsal;
    int64 number;       /* of the current solution */
    bool is_off_script; /* the key has declined a solution, which the rehearsal did not */
    int64 withheld;
} CatchUp;

/* After the first piece, the stored states are the new ones. */
static bool begin_key(Follower *follower, const bytea *past)
{
    CatchUp *catch_up = follower->hooks->context;
    catch_up->is_off_script = false;
    if (catch_up->pieces.is_first)
        return retention_begin_key(&catch_up->retention, follower, past);
    follower_load(follower->tracker, past);
    return true;
}

static int64 add_solution(Follower *follower, const Solution *solution)
{
    CatchUp *catch_up = follower->hooks->context;
    bool needs_update = false;
    if (catch_up->is_rehearsal) {
        solution_buffer_put(&catch_up->pairing.found, ++catch_up->number);
        return catch_up->number;
    }
    progress_add_solutions(1);
    int64 solution_id = catch_up->is_off_script
                            ? NO_SOLUTION_ID
                            : pairing_find(&catch_up->pairing, ++catch_up->number, &needs_update);
    if (needs_update)
        sink_update(follower->sink, solution_id);
    if (solution_id != NO_SOLUTION_ID)
        return solution_id;
    if (!catch_up->pieces.is_first ||
        !purged_past_doubts(&catch_up->retention.past, follower->monitor->plan, solution))
        return sink_add(follower->sink);
    catch_up->withheld++;
    catch_up->is_off_script = follower->monitor->spec->mode == MODE_FIRST;
    return NO_SOLUTION_ID;
}

static void update_solution(Follower *follower, int64 solution_id)
{
    CatchUp *catch_up = follower->hooks->context;
    if (catch_up->is_rehearsal)
        solution_buffer_put(&catch_up->pairing.found, solution_id);
    else
        sink_update(follower->sink, solution_id);
}

static void replay(void *context)
{
    CatchUp *catch_up = context;
    Pieces *pieces = &catch_up->pieces;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel replay", ALLOCSET_DEFAULT_SIZES);
    catch_up->number = 0;
    while (pieces_next(pieces)) {
        MemoryContext caller = MemoryContextSwitchTo(memory);
        StateTable table = state_table_open(catch_up->retention.monitor, true);
        Follower *follower = follower_new(&catch_up->sink, pieces->load, &table);
        follower->hooks =
            &(FollowerHooks){begin_key, add_solution, update_solution, catch_up, pieces->is_first};
        follower->delivery.updates_ongoing = pieces->is_last;
        follower->delivery.advances_to =
            pieces->is_last ? catch_up->retention.advanced : MOMENT_PAST;
        catch_up->retention.old = NULL;
        follower_visit_keys(follower);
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
    spi_check(SPI_execute(psprintf("SELECT FROM %s LIMIT 1",
                                   quote_qualified_identifier("predrel_live", monitor->name)),
                          true, 0));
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
    CatchUp *catch_up = context;
    Inbox *inbox = catch_up->sink.inbox;
    const Monitor *monitor = inbox->monitor;
    /* Binding locks the sources, and writers take those locks before the monitor's. */
    const Binding *binding = binding_new(monitor->spec);
    Selection selection = selection_of_all(binding);
    monitor_lock(monitor, LOCK_ALL_KEYS);
    catch_up->retention.advanced = monitor_advance_row(monitor, MOMENT_PAST);

    PushActiveSnapshot(GetLatestSnapshot());
    queue_clear(monitor, GetActiveSnapshot(), &inbox->notifications, inbox_tag());
    catch_up->pieces = (Pieces){binding, &selection, read_sources};
    retention_survey(&catch_up->retention, &catch_up->pieces);
    if (has_solutions(monitor)) {
        catch_up->pairing.found = (SolutionBuffer){monitor, CurrentResourceOwner,
                                                   tuplestore_begin_heap(false, false, work_mem)};
        catch_up->is_rehearsal = true;
        rehearse(replay, catch_up);
        catch_up->is_rehearsal = false;
        pairing_run(&catch_up->pairing, &catch_up->sink, catch_up->retention.kept_before);
    }
    replay(catch_up);
    pairing_close(&catch_up->pairing);
    pieces_close(&catch_up->pieces);
    PopActiveSnapshot();
}

/* A monitor takes a deleted row for retention, and would keep what it has made of it. */
static void warn_readers(const Monitor *monitor, Moment from)
{
    Span stamp = span_exact(from, from);
    Miss miss = {
        "withdrawn",
        psprintf("A refresh of spec \"%s\" withdrew solutions that it had taken.", monitor->name),
        .stamp = &stamp};
    ListCell *cell;
    foreach (cell, monitor_list())
        if (monitor_reads(lfirst(cell), monitor->live_table))
            missed_note(lfirst(cell), &miss);
}

int64 monitor_catch_up(Monitor *monitor, Recollection recollection)
{
    Inbox *inbox = inbox_for(monitor);
    CatchUp catch_up = {sink_new(inbox, NULL), .retention = {monitor, recollection}};
    inbox_discard(inbox);
    Caller caller = spec_become_owner(monitor->spec, monitor->owner);
    inbox->busy_since = GetCurrentSubTransactionId();
    progress_run(monitor->spec, read_and_replay, &catch_up);
    inbox->busy_since = InvalidSubTransactionId;
    become_caller(caller);
    if (catch_up.sink.withdrawn_from != MOMENT_FUTURE)
        warn_readers(monitor, catch_up.sink.withdrawn_from);
    if (catch_up.withheld > 0)
        ereport(
            NOTICE,
            errmsg(INT64_FORMAT " %s not added, since purged rows may be the only reason for %s",
                   catch_up.withheld, catch_up.withheld == 1 ? "solution was" : "solutions were",
                   catch_up.withheld == 1 ? "it" : "them"),
            errhint("predrel.detect shows what the remaining rows alone give."));
    return catch_up.sink.added;
}
