#include "pg/live/apply/apply.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/live/repair/key_sleep.h"
#include "pg/live/store/queue_table.h"
#include "pg/scan/pieces.h"
#include "pg/scan/row_codec.h"

typedef struct Waiting {
    XactBuffer *buffer;
    int64 first; /* the batches of its log from here to there */
    int64 end;
    Snapshot queue; /* NULL to leave the queue alone */
    int passes;
    bool needs_guard;

    Load *load;
    MemoryContext scratch;
    const void *bytes;
    size_t size;
} Waiting;

static void read_batch(void *context)
{
    const Waiting *waiting = context;
    batch_read(waiting->load, waiting->bytes, waiting->size);
}

static bool has_only_integers(const Binding *binding)
{
    bool result = !binding->text_signals && (!binding->key || binding->key->class == VALUE_INTEGER);
    FOR_SLOTS (process, binding_processes(binding))
        result &= !binding->ids[process] || binding->ids[process]->class == VALUE_INTEGER;
    return result;
}

/* Keys and ids wait as text, which a changed type may no longer accept. */
static void load_batch(void *context, const void *bytes, size_t size)
{
    Waiting *waiting = context;
    MemoryContext caller = MemoryContextSwitchTo(waiting->scratch);
    waiting->bytes = bytes;
    waiting->size = size;
    const ErrorData *error = NULL;
    if (waiting->needs_guard)
        error = attempt(read_batch, waiting);
    else
        read_batch(waiting);
    if (error && waiting->passes == 0)
        xact_add_miss(
            waiting->buffer, xact_tag(),
            &(Miss){MISS_BROKEN,
                    psprintf("Some rows of one transaction were not used: %s.", error->message)});
    MemoryContextSwitchTo(caller);
    MemoryContextReset(waiting->scratch);
}

static void load_waiting(void *context, Load *load)
{
    Waiting *waiting = context;
    Bytes batch = {0};
    waiting->load = load;
    /* What this backend has made of integers, it can read. */
    waiting->needs_guard = waiting->queue || !has_only_integers(load->binding);
    for (int64 offset = waiting->first;
         offset < waiting->end && log_peek(&waiting->buffer->batches, &offset, &batch);)
        load_batch(waiting, batch.items, batch.count);
    if (waiting->queue)
        queue_read(waiting->buffer->monitor, waiting->queue, load_batch, waiting);
    waiting->passes++;
}

/* Only the wide format has room for a row that finishes another, or for any stamp that is fed. */
static const Binding *binding_for_batches(const Monitor *monitor)
{
    Binding *binding = NEW(Binding);
    *binding = *monitor->binding;
    FOR_SLOTS (process, monitor->processes)
        if (!spec_process(monitor->spec, (int)process)->shaping.readings ||
            !monitor->stored.has_triggers)
            binding->format = row_format(true, binding->format.has_id, binding->format.has_value);
    return binding;
}

static bool has_shared_rows(const Load *load)
{
    const Binding *binding = load->binding;
    FOR_SLOTS (process, binding->keyed ? binding_processes(binding) & ~binding->keyed : 0)
        if (load->counts[process].kept > 0)
            return true;
    return false;
}

/* Rows that this transaction has written can be seen before their triggers have fired. */
static bool has_pending_triggers(const Monitor *monitor)
{
    ListCell *cell;
    FOR_EACH (source, monitor->binding->sources)
        foreach (cell, find_all_inheritors(source->relation, NoLock, NULL))
            if (AfterTriggerPendingOnRel(lfirst_oid(cell)))
                return true;
    return false;
}

static void apply_piece(const Pieces *pieces, MonitorStep *step, const ApplyRequest *request)
{
    const Monitor *monitor = step->monitor;
    const Moment advances_to = pieces->is_last ? request->advances_to : MOMENT_PAST;
    /* Keys are locked in order only within one piece. */
    const bool has_all_keys = request->takes_queue || request->wakes_all_keys ||
                              request->advances_to != MOMENT_PAST ||
                              !(pieces->is_first && pieces->is_last) ||
                              has_shared_rows(pieces->load) || spec_has_groups(monitor->spec);
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(pieces->load));
    monitor_lock(monitor, has_all_keys ? LOCK_ALL_KEYS : LOCK_SOME_KEYS);
    StateTable table = state_table_open(monitor, has_all_keys);
    if (pieces->is_first)
        step->history = history_read(&monitor->stored);
    step->distrusts_rows |= step->repaired_keys > 0;
    history_note(&step->history, advances_to);
    Applier *applier = applier_new(monitor, step, pieces->load, &table);
    applier_set_advance(applier, monitor_advance_row(monitor, advances_to, &step->wakings),
                        advances_to);
    if (request->upstream_lag)
        applier->clock.upstream_lag = *request->upstream_lag;
    applier->delivery.updates_ongoing = advances_to != MOMENT_PAST;
    applier_visit_keys(applier, pieces->is_last ? request->due_keys : NULL,
                       pieces->is_last ? request->retirement : NULL);
    /* As the owner, it may have repaired, or left solutions in its memory. */
    if (!step->is_owner)
        applier_suspend(applier);
    state_table_close(&table);
    MemoryContextSwitchTo(caller);
}

int64 apply_waiting_rows(XactBuffer *buffer, const ApplyRequest *request)
{
    const Monitor *monitor = buffer->monitor;
    ASSERT(!monitor->fault);
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel step", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_memory = MemoryContextSwitchTo(memory);
    MonitorStep step = {.monitor = monitor,
                        .memory = memory,
                        .sink = sink_new(buffer, request->echo),
                        .is_commit = request->is_commit,
                        .wakes_all_keys = request->wakes_all_keys,
                        .began = GetCurrentTimestamp()};
    if (!monitor->is_impersonal || !request->is_commit)
        step_become_owner(&step);
    Waiting waiting = {buffer, buffer->batches.taken,
                       .scratch =
                           AllocSetContextCreate(memory, "predrel batch", ALLOCSET_DEFAULT_SIZES)};
    Pieces pieces = {binding_for_batches(monitor), NULL, load_waiting, &waiting};
    buffer->busy_since = GetCurrentSubTransactionId();
    log_take_all(&buffer->batches, xact_tag());
    waiting.end = buffer->batches.taken;
    if (request->takes_queue)
        monitor_lock(monitor, LOCK_ALL_KEYS);
    CommandCounterIncrement();
    step.command = GetCurrentCommandId(false);
    if (request->takes_queue) {
        step.snapshot = waiting.queue =
            RegisterSnapshot(request->snapshot ? request->snapshot : GetLatestSnapshot());
        step.command = step.snapshot->curcid;
        /* A direct monitor repairs without regard to its queue. */
        step.distrusts_rows =
            request->follows_rebuild ||
            (!monitor->stored.is_queued && queue_has_work(monitor->stored.id, true));
    }
    while (pieces_next(&pieces))
        apply_piece(&pieces, &step, request);
    pieces_close(&pieces);
    history_store(&step.history);
    key_sleep_end_step(&step);
    buffer->may_repeat |=
        step.repaired_keys > 0 && !request->is_commit && has_pending_triggers(monitor);
    if (waiting.queue) {
        queue_clear(monitor, waiting.queue, &buffer->notifications, xact_tag());
        UnregisterSnapshot(waiting.queue);
    }

    buffer->busy_since = InvalidSubTransactionId;
    xact_list_misses(buffer);
    if (step.is_owner)
        become_caller(step.caller);
    sink_warn_readers(&step.sink);
    MemoryContextSwitchTo(caller_memory);
    MemoryContextDelete(memory);
    return step.sink.added;
}
