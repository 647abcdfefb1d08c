/*
 * Rows one after another, each found by its position in bytes. The newest are in memory, and those
 * that did not fit there are in a temporary file. It lends rows where they lie, and any number of
 * readers can be anywhere in it.
 */
#pragma once

#include "pg/join/join_row.h"
#include "pg/rows/spool.h"

#define TAPE_BLOCK ((size_t)BLCKSZ)

/* A copy of part of the file. A zeroed one is empty. */
typedef struct TapeBuffer {
    char *bytes;
    size_t capacity;
    size_t stride; /* how much to read at once, if that is more than a block */
    uint64 start;
    uint64 end;
} TapeBuffer;

/* It allocates in the memory context that is current, which must outlast it. */
typedef struct Tape {
    uint64 size;
    uint64 filed;   /* rows before this position are in `file`, the others in `tail` */
    TempFile *file; /* or NULL */
    Spool *tail;    /* it never spills: a single row that is too large raises its budget */
    uint64 most_filed;
    TapeBuffer buffer;
} Tape;

Tape tape_create(size_t memory);
void tape_make_room(Tape *tape, size_t size);
const JoinRow *tape_read_file(Tape *tape, TapeBuffer *buffer, uint64 position);
/* `other` has no file. */
void tape_append_all(Tape *tape, const Tape *other);
/* If it has a file, moves all rows there and frees their memory. */
void tape_release_memory(Tape *tape);
/* Keeps its memory for the next rows. */
void tape_clear(Tape *tape);
void tape_free(Tape *tape);

/* Memory after the last row, until another is added. Rows that were lent are no longer valid. */
static inline void *tape_spare_room(Tape *tape, size_t size)
{
    if (unlikely(tape->size - tape->filed + size > tape->tail->capacity))
        tape_make_room(tape, size);
    return tape->tail->memory + (tape->size - tape->filed);
}

/* The same, but it becomes a row. */
static inline JoinRow *tape_extend(Tape *tape, size_t size)
{
    JoinRow *room = tape_spare_room(tape, size);
    tape->size += size;
    return room;
}

static inline const JoinRow *tape_append(Tape *tape, const JoinRow *row)
{
    return join_row_copy(tape_extend(tape, row->size), row);
}

/* The row is valid until `buffer` is used again. */
static inline const JoinRow *tape_read_through(Tape *tape, TapeBuffer *buffer, uint64 position)
{
    ASSERT(position < tape->size);
    if (position >= tape->filed)
        return (const JoinRow *)(tape->tail->memory + (position - tape->filed));
    if (position >= buffer->start && position + sizeof(JoinRow) <= buffer->end) {
        const JoinRow *row = (const JoinRow *)(buffer->bytes + (position - buffer->start));
        if (position + row->size <= buffer->end)
            return row;
    }
    return tape_read_file(tape, buffer, position);
}

static inline const JoinRow *tape_read(Tape *tape, uint64 position)
{
    return tape_read_through(tape, &tape->buffer, position);
}
