#include "pg/join/sweep.h"

Sweep sweep_create(size_t memory)
{
    return (Sweep){.ahead = tape_create(memory / 3),
                   .begun = tape_create(memory / 3),
                   .spare = tape_create(memory / 3)};
}

void sweep_start(Sweep *sweep, Sorter *inner)
{
    tape_clear(&sweep->ahead);
    tape_clear(&sweep->begun);
    sweep->ahead_start = sweep->wasted = 0;
    sweep->outer = (JoinRow){.extent.first = MOMENT_PAST};
    sweep->inner = inner;
    sweep->upcoming = sorter_next(inner);
}

static inline bool has_ended(const Sweep *sweep, const JoinRow *row)
{
    return row->extent.last < sweep->outer.extent.first;
}

/* Drops the rows before `start`, and those that have ended. */
static void thin(Sweep *sweep, Tape *tape, uint64 start)
{
    for (uint64 position = start; position < tape->size;) {
        CHECK_FOR_INTERRUPTS();
        const JoinRow *row = tape_read(tape, position);
        if (!has_ended(sweep, row))
            tape_append(&sweep->spare, row);
        position += row->size;
    }
    Tape kept = sweep->spare;
    sweep->spare = *tape;
    *tape = kept;
    tape_clear(&sweep->spare);
}

/* Returns whether the row precedes the outer one, and so has been dealt with. */
static inline bool pass(Sweep *sweep, const JoinRow *row)
{
    if (!join_row_precedes(row, &sweep->outer))
        return false;
    CHECK_FOR_INTERRUPTS();
    if (row->group == sweep->outer.group && !has_ended(sweep, row))
        tape_append(&sweep->begun, row);
    return true;
}

static inline void pass_earlier_rows(Sweep *sweep)
{
    while (sweep->ahead_start < sweep->ahead.size) {
        const JoinRow *row = tape_read(&sweep->ahead, sweep->ahead_start);
        if (!pass(sweep, row))
            return;
        sweep->ahead_start += row->size;
    }
    if (sweep->ahead_start > 0)
        tape_clear(&sweep->ahead);
    sweep->ahead_start = 0;
    while (sweep->upcoming && pass(sweep, sweep->upcoming))
        sweep->upcoming = sorter_next(sweep->inner);
}

/* A tape is thinned only once that costs no more than twice the work already done on it. */
void sweep_move_to(Sweep *sweep, const JoinRow *outer)
{
    ASSERT(!extent_is_none(outer->extent) && !join_row_precedes(outer, &sweep->outer));
    bool is_new_group = outer->group != sweep->outer.group;
    sweep->outer = *outer;
    if (is_new_group || sweep->wasted > sweep->begun.size / 2) {
        if (is_new_group)
            tape_clear(&sweep->begun);
        else
            thin(sweep, &sweep->begun, 0);
        sweep->wasted = 0;
    }
    pass_earlier_rows(sweep);
    if (sweep->ahead_start > Max(TAPE_BLOCK, sweep->ahead.size / 2)) {
        thin(sweep, &sweep->ahead, sweep->ahead_start);
        sweep->ahead_start = 0;
    }
    sweep->next_begun = 0;
    sweep->next_ahead = sweep->ahead_start;
}

static inline bool begins_within(const JoinRow *row, const JoinRow *outer)
{
    return row && row->group == outer->group && row->extent.first <= outer->extent.last;
}

const JoinRow *sweep_next(Sweep *sweep)
{
    while (sweep->next_begun < sweep->begun.size) {
        const JoinRow *row = tape_read(&sweep->begun, sweep->next_begun);
        sweep->next_begun += row->size;
        if (!has_ended(sweep, row))
            return row;
        sweep->wasted += row->size;
        CHECK_FOR_INTERRUPTS();
    }
    bool is_on_tape = sweep->next_ahead < sweep->ahead.size;
    const JoinRow *row = is_on_tape ? tape_read(&sweep->ahead, sweep->next_ahead) : sweep->upcoming;
    if (!begins_within(row, &sweep->outer))
        return NULL;
    if (!is_on_tape) {
        row = tape_append(&sweep->ahead, row);
        sweep->upcoming = sorter_next(sweep->inner);
    }
    sweep->next_ahead += row->size;
    return row;
}

uint64 sweep_memory_used(const Sweep *sweep)
{
    return sweep->ahead.tail->capacity + sweep->begun.tail->capacity + sweep->spare.tail->capacity;
}

uint64 sweep_disk_used(const Sweep *sweep)
{
    return sweep->ahead.most_filed + sweep->begun.most_filed + sweep->spare.most_filed;
}

void sweep_free(Sweep *sweep)
{
    tape_free(&sweep->ahead);
    tape_free(&sweep->begun);
    tape_free(&sweep->spare);
}
