#include "pg/join/tape.h"

Tape tape_create(size_t memory)
{
    return (Tape){.tail = spool_new(memory, NULL)};
}

static void file_tail(Tape *tape)
{
    if (!tape->file)
        tape->file = spool_new(0, NULL);
    spool_append(tape->file, tape->tail->memory, tape->size - tape->filed);
    tape->filed = tape->size;
    tape->most_filed = Max(tape->most_filed, tape->filed);
}

/* The tail is only ever reserved, so it holds what was written there from its start on. */
void tape_make_room(Tape *tape, size_t size)
{
    if (tape->size - tape->filed + size > tape->tail->budget)
        file_tail(tape);
    tape->tail->budget = Max(tape->tail->budget, size);
    spool_reserve(tape->tail, tape->size - tape->filed + size);
    ASSERT(!tape->tail->file);
}

/* Makes the buffer hold at least `size` bytes from `position` on. */
static inline const JoinRow *load(Tape *tape, TapeBuffer *buffer, uint64 position, size_t size)
{
    if (unlikely(position < buffer->start || position + size > buffer->end)) {
        size_t wanted = Min(Max(size, TAPE_BLOCK), tape->filed - position);
        if (wanted > buffer->capacity) {
            buffer->capacity = Max(wanted, TAPE_BLOCK);
            buffer->bytes = host_resize(buffer->bytes, buffer->capacity);
        }
        spool_read_file(tape->file, (int64)position, wanted, buffer->bytes);
        buffer->start = position;
        buffer->end = position + wanted;
    }
    return (const JoinRow *)(buffer->bytes + (position - buffer->start));
}

const JoinRow *tape_read_file(Tape *tape, TapeBuffer *buffer, uint64 position)
{
    return load(tape, buffer, position, load(tape, buffer, position, sizeof(JoinRow))->size);
}

void tape_clear(Tape *tape)
{
    if (unlikely(tape->file))
        spool_close(tape->file);
    tape->file = NULL;
    tape->size = tape->filed = tape->buffer.start = tape->buffer.end = 0;
}

void tape_free(Tape *tape)
{
    tape_clear(tape);
    spool_close(tape->tail);
    host_free(tape->buffer.bytes);
}
