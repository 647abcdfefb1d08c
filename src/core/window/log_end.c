#include "core/window/log_end.h"

static void note_time(void *context, const Row *row)
{
    Moment *last = context;
    const Span *span = &row->span;
    const Moment time = moment_is_finite(span->end_hi) ? span->end_hi : span->start_lo;
    if (time != MOMENT_FUTURE)
        *last = max64(*last, time);
}

Moment last_row_time(const Pattern *pattern, RowReader *reader, SlotSet processes)
{
    Moment last = MOMENT_PAST;
    FOR_SLOTS (process, processes)
        row_reader_walk(reader, (int)process, pattern->processes.items[process].shaping.readings,
                        note_time, &last);
    return last;
}

/* What the intervals of one run come to. */
typedef struct LaneSummary {
    uint64_t checksum; /* it does not depend on their order */
    Moment last_end;
    bool has_unfinished;
} LaneSummary;

static void add_interval(LaneSummary *summary, int process, const TimeInterval *interval)
{
    const Span *span = &interval->span;
    const int64_t words[] = {process,      span->start_lo, span->start_hi,
                             span->end_lo, span->end_hi,   interval->flags};
    uint64_t hash = 0;
    for (int i = 0; i < LENGTH_OF(words); i++) {
        hash = (hash ^ (uint64_t)words[i]) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 29;
    }
    summary->checksum += hash;
    summary->last_end = max64(summary->last_end, span->end_hi);
    summary->has_unfinished |= interval_is_unfinished(interval);
}

static LaneSummary summarise(const PatternPlan *plan, BatchProducer *batch, LogEnd end,
                             Moment last_end)
{
    LaneSummary summary = {.last_end = MOMENT_PAST};
    batch->end = end;
    Producer *producer = batch_producer_start(batch, plan->processes);
    while (producer->pullable && !summary.has_unfinished) {
        producer->pull(producer, __builtin_ctzll(producer->pullable));
        FOR_SLOTS (process, plan->processes) {
            const Duration lookahead = plan->lookahead[process];
            const Moment last_witness = !(plan->witnesses & SLOT_BIT(process)) ? MOMENT_PAST
                                        : lookahead == UNBOUNDED               ? MOMENT_FUTURE
                                                                 : moment_add(last_end, lookahead);
            FOR_EACH (interval, producer->lanes[process].intervals)
                if (interval->span.end_hi <= last_end || interval->span.start_lo <= last_witness)
                    add_interval(&summary, (int)process, interval);
            producer->lanes[process].intervals.count = 0;
        }
    }
    return summary;
}

static bool has_calendar(const Flow *flow)
{
    FOR_EACH (node, flow->scope.plan->nodes)
        if (node->kind == FLOW_CALENDAR)
            return true;
    return false;
}

bool log_end_matters(const PatternPlan *plan, BatchProducer *batch, LogEnd end, Moment last_end)
{
    const LaneSummary over = summarise(plan, batch, LOG_IS_OVER, last_end);
    /* To run a calendar on for years would take longer than to ask. */
    if (over.has_unfinished || (batch->flow && has_calendar(batch->flow)))
        return true;
    const LaneSummary current = summarise(plan, batch, end, last_end);
    if (current.has_unfinished || current.checksum != over.checksum)
        return true;
    FOR_SLOTS (process, plan->witnesses)
        if (plan->lookahead[process] == UNBOUNDED ||
            moment_add(over.last_end, plan->lookahead[process]) >= end.now)
            return over.last_end != MOMENT_PAST;
    return false;
}
