/*
 * Bytes that read the same on every machine. One function describes a format in both directions:
 * each call here writes its value, or reads it, as the codec was made to.
 */
#pragma once

#include "core/base/scalar.h"
#include "core/base/vector.h"

typedef VECTOR(uint8_t) Bytes;

typedef struct Codec {
    Bytes *output; /* NULL for reading */
    const uint8_t *next;
    const uint8_t *end;
    int64_t last; /* a moment is stored as its distance from the one before */
} Codec;

static inline Codec codec_writer(Bytes *output)
{
    return (Codec){.output = output};
}

static inline Codec codec_reader(const void *bytes, size_t size)
{
    return (Codec){.next = bytes, .end = (const uint8_t *)bytes + size};
}

static inline void codec_require(bool condition)
{
    if (!condition)
        RAISE(FAULT_CORRUPT, "stored monitor data is damaged, or comes from a later version",
              .hint = "predrel.refresh makes it anew from the sources.");
}

/* Seven bits to a byte, lowest first. The top bit says that more follow. */
static inline uint64_t codec_unsigned(Codec *codec, uint64_t value)
{
    if (codec->output) {
        Bytes *output = codec->output;
        RESERVE(*output, output->count + 10);
        uint8_t *place = output->items + output->count;
        uint64_t rest = value;
        for (; rest > 127; rest >>= 7)
            *place++ = (uint8_t)(rest | 128);
        *place++ = (uint8_t)rest;
        output->count = (int)(place - output->items);
        return value;
    }
    value = 0;
    for (int shift = 0;; shift += 7) {
        codec_require(codec->next < codec->end && shift < 64);
        value |= (uint64_t)(*codec->next & 127) << shift;
        if (*codec->next++ < 128)
            return value;
    }
}

static inline int64_t codec_signed(Codec *codec, int64_t value)
{
    uint64_t folded =
        codec_unsigned(codec, value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1);
    return (int64_t)(folded & 1 ? ~(folded >> 1) : folded >> 1);
}

static inline bool codec_flag(Codec *codec, bool flag)
{
    return codec_unsigned(codec, flag) != 0;
}

/* Round numbers end in zeros, so they are shorter with their bytes reversed. */
static inline int64_t codec_number(Codec *codec, int64_t bits)
{
    return (int64_t)__builtin_bswap64(codec_unsigned(codec, __builtin_bswap64(bits)));
}

static inline double codec_double(Codec *codec, double number)
{
    return word_as_number(codec_number(codec, scalar_of_number(number).word));
}

/* Eight bytes, lowest first, for a value that is seldom shorter. */
static inline int64_t codec_word(Codec *codec, int64_t word)
{
    uint64_t value = 0;
    if (codec->output) {
        RESERVE(*codec->output, codec->output->count + 8);
        uint8_t *place = codec->output->items + codec->output->count;
        for (int i = 0; i < 8; i++)
            place[i] = (uint8_t)((uint64_t)word >> (8 * i));
        codec->output->count += 8;
        return word;
    }
    codec_require(codec->end - codec->next >= 8);
    for (int i = 0; i < 8; i++)
        value |= (uint64_t)codec->next[i] << (8 * i);
    codec->next += 8;
    return (int64_t)value;
}

/* Of items that each take at least one byte. */
static inline int codec_count(Codec *codec, int count)
{
    uint64_t value = codec_unsigned(codec, count);
    codec_require(codec->output || value <= (uint64_t)(codec->end - codec->next));
    return (int)value;
}

static inline void codec_write_text(Codec *codec, const char *text)
{
    size_t size = strlen(text) + 1;
    RESERVE(*codec->output, codec->output->count + (int64_t)size);
    memcpy(codec->output->items + codec->output->count, text, size);
    codec->output->count += (int)size;
}

/* The result points into the bytes. */
static inline const char *codec_read_text(Codec *codec)
{
    const char *text = (const char *)codec->next;
    const uint8_t *end = memchr(text, 0, codec->end - codec->next);
    codec_require(end != NULL);
    codec->next = end + 1;
    return text;
}

/* Writes or reads the number of items. Those to be read start zeroed. */
#define CODEC_VECTOR(codec, vector)                                                                \
    do {                                                                                           \
        int item_count = codec_count(codec, (vector).count);                                       \
        RESERVE(vector, item_count);                                                               \
        if (!(codec)->output && item_count > 0)                                                    \
            memset((vector).items, 0, sizeof(*(vector).items) * item_count);                       \
        (vector).count = item_count;                                                               \
    } while (0)
