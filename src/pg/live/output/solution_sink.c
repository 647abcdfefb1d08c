#include "pg/live/output/solution_sink.h"

#include "utils/builtins.h"

#include "pg/common/sequence.h"
#include "pg/live/catalog/readers.h"
#include "pg/live/output/change_log.h"
#include "pg/live/output/dismissals.h"
#include "pg/live/store/history.h"

#define MAX_WAITING 2048

SolutionSink sink_new(XactBuffer *buffer, const ReturnSetInfo *echo)
{
    SolutionBuffer empty = {&buffer->monitor->live, CurrentResourceOwner};
    return (SolutionSink){buffer, echo, empty, empty, .withdrawn_from = MOMENT_FUTURE};
}

static void count_waiting(SolutionSink *sink)
{
    if (++sink->waiting == MAX_WAITING)
        sink_flush(sink);
}

int64 sink_add(SolutionSink *sink)
{
    int64 solution_id = sequence_next(sink->buffer->monitor->live.solution_ids);
    solution_buffer_put(&sink->additions, solution_id);
    sink->added++;
    count_waiting(sink);
    return solution_id;
}

void sink_update(SolutionSink *sink, int64 solution_id)
{
    solution_buffer_put(&sink->updates, solution_id);
    count_waiting(sink);
}

typedef struct Rewrite {
    SolutionSink *sink;
    const TupleTableSlot *after; /* or NULL */
} Rewrite;

static void log_rewrite(void *context, TupleTableSlot *before)
{
    const Rewrite *rewrite = context;
    change_log_add(rewrite->sink->buffer, before, rewrite->after, rewrite->sink->is_revising);
}

static void note_rewrite(SolutionSink *sink, int64 solution_id, const TupleTableSlot *after)
{
    const Monitor *monitor = sink->buffer->monitor;
    if (monitor_reports_changes(monitor) && !sink->is_quiet)
        live_table_find_row(&monitor->live, solution_id, log_rewrite, &(Rewrite){sink, after});
}

void sink_withdraw(SolutionSink *sink, int64 solution_id, Moment start)
{
    note_rewrite(sink, solution_id, NULL);
    sink->is_writing = true;
    live_table_withdraw(&sink->buffer->monitor->live, solution_id);
    sink->is_writing = false;
    sink->withdrawn_from = min64(sink->withdrawn_from, start);
}

/* An alarm that is not over comes back if the owner has deleted it. */
static void update_row(void *context, TupleTableSlot *solution)
{
    SolutionSink *sink = context;
    const Monitor *monitor = sink->buffer->monitor;
    const int64 solution_id = DatumGetInt64(solution->tts_values[SOLUTION_ID]);
    note_rewrite(sink, solution_id, solution);
    if (live_table_update(&monitor->live, solution) || !monitor->stored.can_repair ||
        (!sink->is_revising && dismissal_update(&monitor->stored, solution)))
        return;
    SolutionBuffer returning = {&monitor->live, CurrentResourceOwner};
    live_table_take_slot(&monitor->live, solution);
    solution_buffer_put(&returning, solution_id);
    live_table_insert(&monitor->live, &returning);
    solution_buffer_clear(&returning);
    if (monitor_reports_changes(monitor) && !sink->is_quiet)
        change_log_add(sink->buffer, NULL, solution, false);
}

static void announce(void *context, TupleTableSlot *solution)
{
    const SolutionSink *sink = context;
    const Monitor *monitor = sink->buffer->monitor;
    char payload[MAXINT8LEN + 1];
    if (sink->echo)
        tuplestore_putvalues(sink->echo->setResult, sink->echo->setDesc, solution->tts_values,
                             solution->tts_isnull);
    if (monitor_reports_changes(monitor))
        change_log_add(sink->buffer, NULL, solution, false);
    else if (monitor->stored.notifies) {
        pg_lltoa(DatumGetInt64(solution->tts_values[SOLUTION_ID]), payload);
        xact_notify(sink->buffer, payload);
    }
}

void sink_report_ongoing(SolutionSink *sink)
{
    if (monitor_reports_changes(sink->buffer->monitor))
        live_table_walk_ongoing(&sink->buffer->monitor->live, announce, sink);
}

/* A plain monitor takes a deleted row for retention, and so does any other before its history. */
void sink_warn_readers(const SolutionSink *sink)
{
    const MonitorRow *monitor = &sink->buffer->monitor->stored;
    const Span stamp = span_exact(sink->withdrawn_from, sink->withdrawn_from);
    if (sink->withdrawn_from == MOMENT_FUTURE)
        return;
    const Readers *readers = readers_of(monitor->live_table);
    FOR_EACH (listed, readers->all) {
        const MonitorRow *reader = monitor_row_find(listed->name);
        if (reader && (!reader->can_repair || sink->withdrawn_from < history_read(reader).from))
            missed_note(
                reader,
                &(Miss){MISS_WITHDRAWN,
                        psprintf("A %s of spec \"%s\" withdrew solutions that it had taken.",
                                 monitor->can_repair ? "repair or refresh" : "refresh",
                                 monitor->name),
                        .stamp = &stamp});
    }
}

const char *sink_hold_live_table(SolutionSink *sink)
{
    const char *fault = live_table_hold(&sink->buffer->monitor->live, RowExclusiveLock);
    sink->buffer->has_locked_live_table = true;
    return fault;
}

void sink_flush(SolutionSink *sink)
{
    const Monitor *monitor = sink->buffer->monitor;
    if (sink->waiting == 0)
        return;
    const char *fault = sink_hold_live_table(sink);
    if (fault) {
        xact_add_miss(sink->buffer, xact_tag(), &(Miss){MISS_BROKEN, fault});
        sink_discard(sink);
        return;
    }
    sink->is_writing = true;
    live_table_insert(&monitor->live, &sink->additions);
    if (!sink->is_quiet &&
        (sink->echo || monitor->stored.notifies || monitor_reports_changes(monitor)))
        solution_buffer_walk(&sink->additions, announce, sink);
    solution_buffer_walk(&sink->updates, update_row, sink);
    sink->is_writing = false;
    sink_discard(sink);
}

void sink_discard(SolutionSink *sink)
{
    solution_buffer_clear(&sink->additions);
    solution_buffer_clear(&sink->updates);
    sink->waiting = 0;
}
