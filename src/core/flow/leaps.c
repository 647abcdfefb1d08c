#include "core/flow/leaps.h"

#include "core/flow/group_signal.h"

#define MAX_LEAPING_INPUTS 16
/* To judge so many entries one by one costs about as much as to try a leap. */
#define LEAST_STRIDE 4
#define MOST_STRIDE (1 << 24)

ValueRange range_as_leaf(Use use, ValueRange range)
{
    if (use == USE_TRUTH && range_has_numbers(range))
        return (ValueRange){range.low > 0, range.high > 0, range.may_be_null};
    return use == USE_ACTIVE && range.may_be_null ? (ValueRange){0, fmax(0, range.high), false}
                                                  : range;
}

bool predicate_is_steady(const FlowCell *cell, const ValueRange *leaves, ValueRange *holds)
{
    const Expression *releasing = cell->node->releases;
    ValueRange releases = EMPTY_RANGE;
    if (!expression_range(cell->node->expression, leaves, holds) ||
        (releasing && !expression_range(releasing, leaves, &releases)))
        return false;
    if (!((const Base *)cell->own)->shaper.is_open)
        return !range_has(*holds, 1);
    return releasing ? !range_has(releases, 1) && !(releases.may_be_null && holds->may_be_null)
                     : !range_has(*holds, 0) && !holds->may_be_null;
}

int leaping_input(const FlowCell *cell)
{
    const FlowNode *node = cell->node;
    if (node->kind != FLOW_PREDICATE || node->inputs.count > MAX_LEAPING_INPUTS ||
        node->expression->program.count == 0)
        return -1;
    for (int i = 0; i < node->inputs.count; i++)
        if (node->inputs.items[i].use != USE_EXTENT && cell->inputs[i]->track.lender)
            return i;
    return -1;
}

/* Returns the range of the value in force and of the entries before `until`, which it counts. */
static ValueRange range_until(const FlowCell *cell, int input, Tick until, int *count)
{
    const TrackReader *reader = &cell->readers[input];
    const Track *track = reader->track;
    const ScalarKind kind = cell_kind(cell->inputs[input]);
    const TrackEntry *next = track->entries.items + (reader->next - track->dropped);
    const int unread = (int)(track_end(track) - reader->next);
    ValueRange range = range_of_scalar(kind, reader->value);
    if (track->lender) {
        const int first = (int)(next - track->lender->entries.items);
        *count = group_signal_find(track->lender, first, until) - first;
        return range_hull(range, group_signal_range(track->lender, first, first + *count));
    }
    for (*count = 0; *count < unread && next[*count].at < until; ++*count)
        range = range_hull(
            range, range_of_scalar(kind, (Scalar){next[*count].word, next[*count].is_null}));
    return range;
}

static bool leap_to(FlowCell *cell, Tick until)
{
    const FlowNode *node = cell->node;
    ValueRange leaves[MAX_LEAPING_INPUTS];
    int counts[MAX_LEAPING_INPUTS] = {0};
    ValueRange holds;
    for (int i = 0; i < node->inputs.count; i++)
        if (node->inputs.items[i].use != USE_EXTENT)
            leaves[i] =
                range_as_leaf(node->inputs.items[i].use, range_until(cell, i, until, &counts[i]));
    if (!predicate_is_steady(cell, leaves, &holds) ||
        (cell->track.is_read &&
         (cell->track.latest.is_null ? range_has_numbers(holds) : holds.may_be_null)))
        return false;
    for (int i = 0; i < node->inputs.count; i++) {
        if (counts[i] == 0)
            continue;
        cell->readers[i].next += counts[i] - 1;
        reader_take(&cell->readers[i]);
    }
    return true;
}

void predicate_leap(FlowCell *cell, int input, Tick frontier, int *stride)
{
    const TrackReader *lead = &cell->readers[input];
    for (*stride = (int)max64(*stride, LEAST_STRIDE); *stride >= LEAST_STRIDE;) {
        const TrackReader ahead = {lead->track, lead->next + *stride};
        if (reader_peek(&(TrackReader){lead->track, lead->next + 1}) >= frontier)
            return;
        const Tick until = min64(frontier, tick_without_epsilon(reader_peek(&ahead)));
        host_check_interrupts();
        if (!leap_to(cell, until))
            *stride /= 2;
        else if (until == frontier)
            return;
        else
            *stride = (int)min64(*stride + *stride / 2, MOST_STRIDE);
    }
}
