/* What the stamps that a scan has seen say about their log. */
#pragma once

#include "pg/common/host.h"

#include "datatype/timestamp.h"

#include "core/base/codec.h"
#include "core/base/slot_set.h"
#include "core/time/span.h"

/* A log is current if it has a row that is stamped this long before now at most. */
#define RECENT_DURATION (7 * USECS_PER_DAY)
/* In every time zone, the year 10000 has begun by then. */
#define YEAR_10000 (INT64_C(2921941) * USECS_PER_DAY)

#define LOCAL_TIME_HINT "Say which zone the source uses, as in the stamp at AT TIME ZONE 'UTC'."

typedef enum OddStamp {
    STAMP_IS_USUAL,
    STAMP_IS_SKIPPED,  /* a local time that the clocks have skipped */
    STAMP_IS_REPEATED, /* one that they have shown twice */
    STAMP_IS_FAR,      /* past the year 9999 */
    ODD_STAMP_KINDS
} OddStamp;

typedef struct OddStamps {
    int64 count;
    int64 process; /* of the example */
    Timestamp example;
} OddStamps;

typedef struct StampSummary {
    bool has_recent;
    bool has_future;
    bool is_partial; /* the sources have rows whose stamps it has not seen */
    OddStamps odd[ODD_STAMP_KINDS];
} StampSummary;

static inline bool stamp_is_recent(Moment stamp, Moment now)
{
    return stamp <= now && stamp > now - RECENT_DURATION;
}

static inline void odd_stamps_add(OddStamps *total, OddStamps part)
{
    part.count += total->count;
    if (total->count == 0)
        *total = part;
    total->count = part.count;
}

static inline void stamp_summary_add(StampSummary *total, const StampSummary *part)
{
    total->has_recent |= part->has_recent;
    total->has_future |= part->has_future;
    total->is_partial |= part->is_partial;
    for (OddStamp kind = 0; kind < ODD_STAMP_KINDS; kind++)
        odd_stamps_add(&total->odd[kind], part->odd[kind]);
}

static inline void stamp_summary_code(Codec *codec, StampSummary *summary)
{
    summary->has_recent = codec_flag(codec, summary->has_recent);
    summary->has_future = codec_flag(codec, summary->has_future);
    summary->is_partial = codec_flag(codec, summary->is_partial);
    for (OddStamps *odd = summary->odd; odd < summary->odd + ODD_STAMP_KINDS; odd++) {
        odd->count = codec_signed(codec, odd->count);
        odd->process = (int64)(codec_unsigned(codec, odd->process) % MAX_SLOTS);
        odd->example = codec_signed(codec, odd->example);
    }
}
