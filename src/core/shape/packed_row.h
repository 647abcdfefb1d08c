/* Rows packed into as few integers as their kind needs, for storing and sorting. */
#pragma once

#include "core/shape/interval.h"

/*
 * Word 0 is the earliest start, by which rows are sorted. In the narrow format, for exact
 * times, word 1 is a reading's flags or an interval's end. The wide format holds any row.
 * Then comes the value, and last the id, if there are any.
 */
typedef struct RowFormat {
    bool is_wide;
    bool has_id;
    bool has_value;
    int width;
} RowFormat;

#define MAX_ROW_WIDTH 7
#define PACKED_ONGOING (MOMENT_PAST + 1)

static inline RowFormat row_format(bool is_wide, bool has_id, bool has_value)
{
    return (RowFormat){is_wide, has_id, has_value, (is_wide ? 5 : 2) + has_id + has_value};
}

static inline void row_pack(const RowFormat *format, bool is_reading, const Row *row,
                            int64_t *words)
{
    words[0] = row->span.start_lo;
    if (format->is_wide) {
        words[1] = row->span.start_hi;
        words[2] = row->span.end_lo;
        words[3] = row->span.end_hi;
        words[4] = row->flags;
    } else if (is_reading)
        words[1] = row->flags;
    else
        words[1] = row->span.end_lo == row->span.end_hi ? row->span.end_hi : PACKED_ONGOING;
    if (format->has_value)
        words[format->width - 1 - format->has_id] = row->value;
    if (format->has_id)
        words[format->width - 1] = row->id;
}

static inline Row row_unpack(const RowFormat *format, bool is_reading, const int64_t *words)
{
    Row row = {.id = format->has_id ? words[format->width - 1] : NO_ID,
               .value = format->has_value ? words[format->width - 1 - format->has_id] : 0};
    if (format->is_wide) {
        row.span = (Span){words[0], words[1], words[2], words[3]};
        row.flags = (uint32_t)words[4];
    } else if (is_reading) {
        row.span = span_exact(words[0], words[0]);
        row.flags = (uint32_t)words[1];
    } else if (words[1] == PACKED_ONGOING)
        row.span = (Span){words[0], words[0], moment_next(words[0]), MOMENT_FUTURE};
    else
        row.span = span_exact(words[0], words[1]);
    return row;
}

typedef struct RowBlock {
    const int64_t *words;
    int count;
    bool is_last; /* only the last block may be empty */
} RowBlock;

/* The rows of one key, for each process in order of their starts. */
typedef struct RowReader {
    RowFormat format;
    void (*rewind)(struct RowReader *reader, int process);
    /* The block is valid until the next call for the same process. */
    RowBlock (*read)(struct RowReader *reader, int process);
} RowReader;

typedef void (*RowSink)(void *context, const Row *row);

/* Passes on every row of one stream, from its start. */
static inline void row_reader_walk(RowReader *reader, int process, bool is_reading, RowSink sink,
                                   void *context)
{
    reader->rewind(reader, process);
    for (RowBlock block = {0}; !block.is_last;) {
        host_check_interrupts();
        block = reader->read(reader, process);
        for (int i = 0; i < block.count; i++) {
            Row row = row_unpack(&reader->format, is_reading,
                                 block.words + (ptrdiff_t)i * reader->format.width);
            sink(context, &row);
        }
    }
}
