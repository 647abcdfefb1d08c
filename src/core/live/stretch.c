#include "core/live/stretch.h"

static void rewind_nothing(RowReader *reader, int process)
{
}

static RowBlock read_shown(RowReader *reader, int process)
{
    const StretchLane *lane = &((Stretch *)reader)->lanes[process];
    return (RowBlock){lane->words.items, lane->shown, true};
}

Stretch *stretch_new(const Pattern *pattern)
{
    Stretch *stretch = NEW(Stretch);
    *stretch = (Stretch){{.rewind = rewind_nothing, .read = read_shown},
                         pattern,
                         NEW_ARRAY(StretchLane, pattern->processes.count)};
    return stretch;
}

void stretch_open(Stretch *stretch, RowReader *source, SlotSet processes, RowFilter keeps,
                  void *context)
{
    stretch->rows.format = source->format;
    stretch->source = source;
    stretch->processes = processes;
    stretch->keeps = keeps;
    stretch->context = context;
    stretch->count = 0;
    FOR_SLOTS (process, processes) {
        StretchLane *lane = &stretch->lanes[process];
        source->rewind(source, (int)process);
        lane->unread = (RowBlock){0};
        lane->is_filtered = false;
        lane->words.count = 0;
    }
}

static inline Row row_at(const Stretch *stretch, int process, const int64_t *words)
{
    return row_unpack(&stretch->rows.format,
                      stretch->pattern->processes.items[process].shaping.readings, words);
}

static inline void pass_row(const Stretch *stretch, StretchLane *lane)
{
    lane->unread.words += stretch->rows.format.width;
    lane->unread.count--;
    lane->is_filtered = false;
}

/* Moves on to the next row that is kept. */
static inline bool has_row(const Stretch *stretch, int process)
{
    StretchLane *lane = &stretch->lanes[process];
    while (!lane->is_filtered) {
        if (lane->unread.count == 0 && !lane->unread.is_last) {
            host_check_interrupts();
            lane->unread = stretch->source->read(stretch->source, process);
        }
        if (lane->unread.count == 0)
            return false;
        const Row row = row_at(stretch, process, lane->unread.words);
        lane->is_filtered = !stretch->keeps || stretch->keeps(stretch->context, process, &row);
        if (!lane->is_filtered)
            pass_row(stretch, lane);
    }
    return true;
}

bool stretch_peek(Stretch *stretch, Moment *start)
{
    bool found = false;
    *start = MOMENT_FUTURE;
    FOR_SLOTS (process, stretch->processes) {
        if (!has_row(stretch, (int)process))
            continue;
        *start = min64(*start, stretch->lanes[process].unread.words[0]);
        found = true;
    }
    return found;
}

static void take_through(Stretch *stretch, Moment through)
{
    const int width = stretch->rows.format.width;
    FOR_SLOTS (process, stretch->processes) {
        StretchLane *lane = &stretch->lanes[process];
        for (; has_row(stretch, (int)process) && lane->unread.words[0] <= through;
             pass_row(stretch, lane)) {
            RESERVE(lane->words, lane->words.count + width);
            for (int word = 0; word < width; word++)
                lane->words.items[lane->words.count++] = lane->unread.words[word];
            stretch->count++;
        }
    }
}

void stretch_take(Stretch *stretch, Moment least, Moment most, int64_t wanted)
{
    FOR_SLOTS (process, stretch->processes)
        stretch->lanes[process].words.count = 0;
    stretch->count = 0;
    take_through(stretch, least);
    for (Moment next; stretch->count < wanted && stretch_peek(stretch, &next) && next <= most;) {
        const int64_t share = (wanted - stretch->count) / slot_set_size(stretch->processes);
        Moment through = most;
        FOR_SLOTS (process, stretch->processes) {
            const RowBlock *unread = &stretch->lanes[process].unread;
            if (unread->count > 0)
                through = min64(
                    through,
                    unread->words[min64(share, unread->count - 1) * stretch->rows.format.width]);
        }
        take_through(stretch, through);
    }
}

Delivery stretch_deliver(Stretch *stretch, Moment through)
{
    const int width = stretch->rows.format.width;
    Delivery delivery = {&stretch->rows, .advanced = MOMENT_PAST, .advances_to = MOMENT_PAST};
    FOR_SLOTS (process, stretch->processes) {
        StretchLane *lane = &stretch->lanes[process];
        lane->shown = lane->words.count / width;
        while (lane->shown > 0 && lane->words.items[(ptrdiff_t)(lane->shown - 1) * width] > through)
            lane->shown--;
        if (lane->shown == 0)
            continue;
        delivery.processes |= SLOT_BIT(process);
        delivery.newest[process] = lane->words.items[(ptrdiff_t)(lane->shown - 1) * width];
    }
    return delivery;
}

Moment stretch_first_time_after(const Stretch *stretch, Moment time)
{
    Moment first = MOMENT_FUTURE;
    FOR_SLOTS (process, stretch->processes) {
        const StretchLane *lane = &stretch->lanes[process];
        for (int word = 0; word < lane->words.count && lane->words.items[word] < first;
             word += stretch->rows.format.width) {
            const Row row = row_at(stretch, (int)process, lane->words.items + word);
            if (row_time(&row) > time)
                first = min64(first, row_time(&row));
            else if (row.span.end_lo > time && !span_is_ongoing(&row.span) &&
                     !stretch->pattern->processes.items[process].shaping.readings)
                first = min64(first, row.span.end_lo);
        }
    }
    return first;
}
