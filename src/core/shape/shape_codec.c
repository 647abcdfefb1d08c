#include "core/shape/shape_codec.h"

#define FIRST_VERSION_FLAGS (INTERVAL_DOUBTFUL | INTERVAL_MAY_BE_INSTANT | INTERVAL_USED)

enum { TIME_PAST, TIME_FUTURE, TIME_FINITE };

int64_t shape_code_time(ShapeCodec *shapes, int64_t time)
{
    uint64_t kind = codec_unsigned(shapes->codec, time == MOMENT_PAST     ? TIME_PAST
                                                  : time == MOMENT_FUTURE ? TIME_FUTURE
                                                                          : TIME_FINITE);
    if (kind != TIME_FINITE)
        return kind == TIME_PAST ? MOMENT_PAST : MOMENT_FUTURE;
    const uint64_t last = (uint64_t)shapes->last_tick;
    const int64_t distance = codec_signed(shapes->codec, (int64_t)((uint64_t)time - last));
    return shapes->last_tick = (int64_t)(last + (uint64_t)distance);
}

static Id code_text(const ShapeCodec *shapes, int process, Id id)
{
    const IdPrinter *printer = &shapes->printer;
    if (!shapes->codec->output)
        return printer->parse(printer->context, process, codec_read_text(shapes->codec));
    codec_write_text(shapes->codec, printer->print(printer->context, process, id));
    return id;
}

static Id code_id(const ShapeCodec *shapes, Id id)
{
    return !codec_flag(shapes->codec, id != NO_ID) ? NO_ID
           : shapes->has_text_ids                  ? code_text(shapes, shapes->process, id)
                                                   : codec_signed(shapes->codec, id);
}

static int64_t code_word(const ShapeCodec *shapes, ScalarKind kind, int64_t word)
{
    return kind == SCALAR_TEXT     ? code_text(shapes, TEXT_VALUES, word)
           : kind == SCALAR_NUMBER ? codec_number(shapes->codec, word)
                                   : codec_signed(shapes->codec, word);
}

Scalar shape_code_scalar(ShapeCodec *shapes, ScalarKind kind, Scalar value)
{
    return codec_flag(shapes->codec, value.is_null)
               ? SCALAR_NULL
               : scalar_of_integer(code_word(shapes, kind, value.word));
}

static uint32_t code_serial(const ShapeCodec *shapes, uint32_t serial)
{
    return shapes->is_digest ? serial : (uint32_t)codec_unsigned(shapes->codec, serial);
}

void shape_code_row(ShapeCodec *shapes, Row *row)
{
    codec_span(shapes->codec, &row->span);
    row->id = code_id(shapes, row->id);
    row->serial = code_serial(shapes, row->serial);
    row->flags = codec_unsigned(shapes->codec, row->flags) & ROW_MEANING;
    if (shapes->has_values)
        row->value = code_word(shapes, shapes->values, row->value);
}

void shape_code_interval(ShapeCodec *shapes, TimeInterval *interval)
{
    codec_span(shapes->codec, &interval->span);
    interval->id = code_id(shapes, interval->id);
    interval->serial = code_serial(shapes, interval->serial);
    interval->flags = codec_unsigned(shapes->codec, interval->flags) &
                      (shapes->version == STATE_WITHOUT_FLOW ? FIRST_VERSION_FLAGS : UINT32_MAX);
    interval->unusable = (SlotSet)codec_signed(shapes->codec, (int64_t)interval->unusable);
    if (shapes->has_values)
        interval->payload = code_word(shapes, shapes->values, interval->payload);
}

void shape_code_shaper(ShapeCodec *shapes, Shaper *shaper)
{
    Codec *codec = shapes->codec;
    const bool is_sampled = shaper->shaping->sampled;
    shaper->has_previous = codec_flag(codec, shaper->has_previous);
    if (shaper->has_previous)
        codec_span(codec, &shaper->previous);
    shaper->is_open = codec_flag(codec, shaper->is_open);
    if (shaper->is_open) {
        shape_code_row(shapes, &shaper->opening);
        if (is_sampled || shapes->version == STATE_WITHOUT_FLOW)
            shaper->before_opening = codec_moment(codec, shaper->before_opening);
        /* A formula opens it without a reading. */
        codec_require(shaper->has_previous
                          ? shaper->opening.span.start_lo <= shaper->previous.start_lo
                          : shaper->pieces != NULL);
    }
    CODEC_VECTOR(codec, shaper->chain);
    FOR_EACH (piece, shaper->chain) {
        shape_code_interval(shapes, &piece->interval);
        codec_span(codec, &piece->first);
        if (is_sampled) {
            piece->sampled_start = codec_moment(codec, piece->sampled_start);
            piece->sampled_end = codec_moment(codec, piece->sampled_end);
        }
        piece->count = (int64_t)codec_unsigned(codec, piece->count);
        piece->has_period = codec_flag(codec, piece->has_period);
        piece->counted_until = MOMENT_PAST;
        codec_require(piece->count > 0 && piece->count < INT64_MAX / INT_MAX * 1024);
    }
}
