/* Rows, intervals and shapers as part of a monitor's stored state. */
#pragma once

#include "core/base/scalar.h"
#include "core/shape/shaper.h"
#include "core/time/time_codec.h"

/* In place of a process, for the values of text signals. */
#define TEXT_VALUES (-1)

/* Ids that have an order function are stored as text. */
typedef struct IdPrinter {
    void *context;
    const char *(*print)(void *context, int process, Id id);
    Id (*parse)(void *context, int process, const char *text);
} IdPrinter;

/* The formats of a key's state. Only the last one is written. */
typedef enum StateVersion {
    STATE_WITHOUT_FLOW = 1, /* release 1.0.0 */
    STATE_WITH_FLOW,        /* release 1.1.0 */
    STATE_WITH_RISES,
    STATE_CURRENT = STATE_WITH_RISES
} StateVersion;

typedef VECTOR(int64_t) PageNumbers;

typedef struct ShapeCodec {
    Codec *codec;
    IdPrinter printer;
    StateVersion version;
    bool is_digest; /* it leaves out what no later solution depends on, and is never read */
    int64_t last_tick;
    PageNumbers
        *used_pages; /* If this is set, long queues go to pages, and it gets their numbers. */

    /* The process at hand. */
    int process;
    bool has_text_ids;
    bool has_values;
    ScalarKind values;
} ShapeCodec;

/* For ticks and moments that need not be valid, and are often infinite. */
int64_t shape_code_time(ShapeCodec *shapes, int64_t time);
Scalar shape_code_scalar(ShapeCodec *shapes, ScalarKind kind, Scalar value);
void shape_code_row(ShapeCodec *shapes, Row *row);
/* With `has_values`, its payload is a value. */
void shape_code_interval(ShapeCodec *shapes, TimeInterval *interval);
void shape_code_shaper(ShapeCodec *shapes, Shaper *shaper);
