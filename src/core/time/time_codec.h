/* Moments and spans as bytes. */
#pragma once

#include "core/base/codec.h"
#include "core/time/span.h"

static inline Moment codec_moment(Codec *codec, Moment value)
{
    codec->last =
        (Moment)((uint64_t)codec->last +
                 (uint64_t)codec_signed(codec, (int64_t)((uint64_t)value - (uint64_t)codec->last)));
    codec_require(moment_is_valid(codec->last));
    return codec->last;
}

static inline void codec_span(Codec *codec, Span *span)
{
    span->start_lo = codec_moment(codec, span->start_lo);
    span->start_hi = codec_moment(codec, span->start_hi);
    span->end_lo = codec_moment(codec, span->end_lo);
    span->end_hi = codec_moment(codec, span->end_hi);
    codec_require(span->start_lo <= min64(span->start_hi, span->end_lo) &&
                  max64(span->start_hi, span->end_lo) <= span->end_hi);
}
