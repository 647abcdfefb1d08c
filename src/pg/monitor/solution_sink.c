#include "pg/monitor/solution_sink.h"

#include "utils/builtins.h"

#define MAX_WAITING 2048

SolutionSink sink_new(XactBuffer *buffer, Tuplestorestate *echo)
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
    int64 solution_id = live_table_next_id(&sink->buffer->monitor->live);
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

void sink_withdraw(SolutionSink *sink, int64 solution_id, Moment start)
{
    live_table_withdraw(&sink->buffer->monitor->live, solution_id);
    sink->withdrawn_from = min64(sink->withdrawn_from, start);
}

static void announce(void *context, TupleTableSlot *solution)
{
    const SolutionSink *sink = context;
    char payload[MAXINT8LEN + 1];
    if (sink->echo)
        tuplestore_puttupleslot(sink->echo, solution);
    if (sink->buffer->monitor->stored.notifies) {
        pg_lltoa(DatumGetInt64(solution->tts_values[SOLUTION_ID]), payload);
        xact_notify(sink->buffer, payload);
    }
}

void sink_flush(SolutionSink *sink)
{
    const Monitor *monitor = sink->buffer->monitor;
    if (sink->waiting == 0)
        return;
    const char *fault = live_table_hold(&monitor->live, RowExclusiveLock);
    if (fault) {
        xact_add_miss(sink->buffer, xact_tag(), &(Miss){"monitor broken", fault});
        sink_discard(sink);
        return;
    }
    sink->is_writing = true;
    live_table_insert(&monitor->live, &sink->additions);
    live_table_update(&monitor->live, &sink->updates);
    sink->is_writing = false;
    if (sink->echo || monitor->stored.notifies)
        solution_buffer_walk(&sink->additions, announce, sink);
    sink_discard(sink);
}

void sink_discard(SolutionSink *sink)
{
    solution_buffer_clear(&sink->additions);
    solution_buffer_clear(&sink->updates);
    sink->waiting = 0;
}
