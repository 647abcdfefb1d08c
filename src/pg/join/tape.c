#include "pg/join/tape.h"

Tape tape_create(size_t memory)
{
    return (Tape){.tail = spool_new(memory, NULL)};
}

static void file_rows(Tape *tape, const char *rows, size_t size)
{
    if (size == 0)
        return;
    if (!tape->file)
        tape->file = temp_file_create();
    temp_file_write(tape->file, (int64)tape->filed, rows, size);
    tape->filed += size;
    tape->most_filed = Max(tape->most_filed, tape->filed);
}

static void file_tail(Tape *tape)
{
    file_rows(tape, tape->tail->memory, tape->size - tape->filed);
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

void tape_append_all(Tape *tape, const Tape *other)
{
    ASSERT(other->filed == 0);
    if (tape->file || tape->size + other->size > tape->tail->budget) {
        file_tail(tape);
        file_rows(tape, other->tail->memory, other->size);
        tape->size = tape->filed;
    } else if (other->size > 0) {
        memcpy(tape_extend(tape, other->size), other->tail->memory, other->size);
    }
}

void tape_release_memory(Tape *tape)
{
    if (!tape->file)
        return;
    file_tail(tape);
    spool_close(tape->tail);
    tape->tail = spool_new(0, NULL);
}

/* Makes the buffer hold at least `size` bytes from `position` on. */
static inline const JoinRow *load(Tape *tape, TapeBuffer *buffer, uint64 position, size_t size)
{
    if (unlikely(position < buffer->start || position + size > buffer->end)) {
        const size_t stride = Max(buffer->stride, TAPE_BLOCK);
        const size_t wanted = Min(Max(size, stride), tape->filed - position);
        if (wanted > buffer->capacity) {
            buffer->capacity = Max(wanted, stride);
            buffer->bytes = host_resize(buffer->bytes, buffer->capacity);
        }
        temp_file_read(tape->file, (int64)position, buffer->bytes, wanted);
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
        temp_file_close(tape->file);
    tape->file = NULL;
    tape->size = tape->filed = tape->buffer.start = tape->buffer.end = 0;
}

void tape_free(Tape *tape)
{
    tape_clear(tape);
    spool_close(tape->tail);
    host_free(tape->buffer.bytes);
}
