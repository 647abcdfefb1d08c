#include "pg/live/input/poll.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/live/catalog/clock.h"
#include "pg/live/store/history.h"
#include "pg/live/store/load_walk.h"
#include "pg/live/store/marks.h"
#include "pg/live/store/old_marks.h"
#include "pg/live/store/state.h"
#include "pg/scan/pieces.h"
#include "pg/scan/row_codec.h"

#define BATCH_ROWS 4096

typedef struct Poll {
    XactBuffer *buffer;
    Moment to;
    Snapshot snapshot;
    const Binding *binding;
    SeenMarks *marks;
    PollResult result;
    BatchWriter batch;
    MemoryContext batch_memory;
} Poll;

static void flush_batch(Poll *poll)
{
    if (poll->batch.binding && batch_finish(&poll->batch))
        log_add(&poll->buffer->batches, xact_tag(), &poll->batch.bytes);
    MemoryContextReset(poll->batch_memory);
    poll->batch.binding = NULL;
}

static void hand_on(Poll *poll, int process, const Extracted *extracted)
{
    MemoryContext caller = MemoryContextSwitchTo(poll->batch_memory);
    if (!poll->batch.binding)
        batch_writer_init(&poll->batch, poll->binding);
    batch_write(&poll->batch, process, extracted);
    MemoryContextSwitchTo(caller);
    if (poll->batch.row_count == BATCH_ROWS)
        flush_batch(poll);
}

static void take_if_new(void *context, Load *load, int process, Datum key, const Row *row)
{
    Poll *poll = context;
    if (!row || row->span.start_lo <= poll->marks->old_window.through ||
        row->span.start_lo > poll->marks->new_window.through)
        return;
    Extracted extracted = {*row, key, .has_id = row->id != NO_ID};
    if (extracted.has_id)
        extracted.id = id_decode(&load->ids->codecs[process], row->id);
    if (poll->binding->text_signals & SLOT_BIT(process))
        extracted.row.value = (int64)id_decode(&load->ids->texts, row->value);
    hand_on(poll, process, &extracted);
}

typedef struct LostRow {
    const Difference *difference;
    const Keys *key; /* or NULL */
    Moment end;      /* MOMENT_FUTURE unless it is found */
} LostRow;

static void note_if_lost_row(void *context, Load *load, int process, Datum key, const Row *row)
{
    LostRow *lost = context;
    if (row && row->span.end_hi < lost->difference->ends &&
        mark_hash(load, process, row) == lost->difference->row_hash &&
        (!lost->key || keys_include(lost->key, load->binding->key, key)))
        lost->end =
            lost->end == MOMENT_FUTURE ? row->span.end_lo : max64(lost->end, row->span.end_lo);
}

/* A row that has left the window was deleted, or given an end before it. */
static Moment find_lost_end(const Poll *poll, const Difference *difference, const Keys *key)
{
    LostRow lost = {difference, key, MOMENT_FUTURE};
    Selection selection = {SLOT_BIT(difference->process), .keys = key};
    selection.cuts[difference->process] =
        (Cut){difference->at, difference->at, difference->at, MOMENT_FUTURE};
    Pieces pieces = {poll->binding, &selection, pieces_read_sources};
    while (pieces_next(&pieces))
        load_walk(pieces.load, note_if_lost_row, &lost);
    pieces_close(&pieces);
    return lost.end;
}

static void take_difference(void *context, const Difference *difference)
{
    Poll *poll = context;
    const Moment at = min64(max64(difference->at, MOMENT_MIN), MOMENT_MAX);
    const bool has_key = poll->binding->keyed & SLOT_BIT(difference->process);
    Extracted correction = {{span_exact(at, at), .flags = ROW_DIFFERS},
                            has_key ? value_parse(poll->binding->key, difference->key) : 0};
    if (difference->row_hash != 0) {
        const Moment end =
            find_lost_end(poll, difference, has_key ? &(Keys){&correction.key, 1} : NULL);
        correction.row =
            end != MOMENT_FUTURE
                ? (Row){{end, end, MOMENT_FUTURE, MOMENT_FUTURE}, .flags = ROW_CORRECTS}
                : (Row){{at, at, difference->ends, difference->ends}, .flags = ROW_DELETED};
    }
    if (poll->binding->text_signals & SLOT_BIT(difference->process))
        correction.row.value = (int64)CStringGetTextDatum("");
    hand_on(poll, difference->process, &correction);
}

static void read_and_compare(void *context)
{
    Poll *poll = context;
    const Monitor *monitor = poll->buffer->monitor;
    StoredMarks stored = marks_read(monitor);
    const Moment history_from = history_read(&monitor->stored).from;
    const Moment advanced = max64(monitor_advance_row(monitor, MOMENT_PAST, &(int32){0}), poll->to);
    const PollWindow window =
        poll_window(monitor, advanced, max64(stored.window.through, advanced));
    const Moment from = min64(stored.window.from, window.from);
    /* A first advance can move the window back. The rows that it gains then differ. */
    const PollWindow compared = {min64(stored.window.from, max64(window.from, history_from)),
                                 stored.window.through};
    Caller caller = spec_become_owner(monitor->spec, monitor->stored.owner);
    setting_override("jit", "off");
    PushCopiedSnapshot(poll->snapshot);
    poll->binding = binding_new(monitor->spec);
    poll->marks = marks_new(monitor, compared, window);

    Selection selection = {monitor->processes};
    FOR_SLOTS (process, selection.processes)
        selection.cuts[process] =
            (Cut){from, window.through, min64(from, stored.first_start), MOMENT_FUTURE};
    Pieces pieces = {poll->binding, &selection, pieces_read_sources};
    while (pieces_next(&pieces)) {
        marks_add(poll->marks, pieces.load);
        old_marks_add(monitor, pieces.load, history_from, stored.window.from, window.from);
        load_walk(pieces.load, take_if_new, poll);
    }
    pieces_close(&pieces);
    marks_compare(poll->marks, history_from, take_difference, poll);
    flush_batch(poll);
    poll->result =
        old_marks_check(monitor, poll->binding, history_from, window.from, &stored.checked_from)
            ? POLL_DONE
            : POLL_FOUND_OLD_CHANGE;
    marks_store(poll->marks, stored.checked_from);
    PopActiveSnapshot();
    become_caller(caller);
}

PollResult poll_sources(XactBuffer *buffer, Moment to, Snapshot snapshot)
{
    const MonitorRow *stored = &buffer->monitor->stored;
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "predrel poll", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    Poll poll = {buffer, to, snapshot,
                 .batch_memory =
                     AllocSetContextCreate(memory, "predrel batch", ALLOCSET_DEFAULT_SIZES)};
    buffer->busy_since = GetCurrentSubTransactionId();
    const ErrorData *error = attempt(read_and_compare, &poll);
    buffer->busy_since = InvalidSubTransactionId;
    if (missed_any(stored))
        call_as_extension(
            "DELETE FROM predrel._missed WHERE monitor = $1 AND reason = 'unreadable'", 1,
            (Oid[]){INT4OID}, (Datum[]){Int32GetDatum(stored->id)}, NULL);
    if (error)
        missed_note(stored,
                    &(Miss){MISS_UNREADABLE, psprintf("It was not advanced: %s.", error->message),
                            .hint = "Correct that. The next advance then catches up."});
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(memory);
    return error ? POLL_FAILED : poll.result;
}
