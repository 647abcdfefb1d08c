/* What one node of a flow hands on: its state through time, as far as that is decided. */
#pragma once

#include <math.h>

#include "core/base/scalar.h"
#include "core/base/vector.h"
#include "core/flow/curve.h"

/* Twice a moment, plus 1 for the epsilon after it. The infinities are those of moments. */
typedef int64_t Tick;

#define TICK_PAST MOMENT_PAST
#define TICK_FUTURE MOMENT_FUTURE
/* In the year 75000. */
#define LAST_MOMENT_WITH_TICK (INT64_C(1) << 61)

static inline Tick tick_of(Moment moment)
{
    return moment == MOMENT_PAST            ? TICK_PAST
           : moment > LAST_MOMENT_WITH_TICK ? TICK_FUTURE
                                            : 2 * moment;
}

static inline Moment tick_moment(Tick tick)
{
    return !moment_is_finite(tick) ? tick : tick >> 1 < MOMENT_MIN ? MOMENT_PAST : tick >> 1;
}

static inline bool tick_is_epsilon(Tick tick)
{
    return moment_is_finite(tick) && (tick & 1);
}

static inline Tick tick_without_epsilon(Tick tick)
{
    return tick - tick_is_epsilon(tick);
}

static inline Tick tick_add(Tick tick, Duration duration)
{
    return duration == UNBOUNDED ? TICK_FUTURE : moment_add(tick, 2 * duration);
}

/* 0 unless `to` is later. UNBOUNDED if it is infinite. */
static inline Duration ticks_apart(Tick from, Tick to)
{
    Wide length = to > from ? moment_difference(tick_moment(to), tick_moment(from)) : 0;
    return length > UNBOUNDED ? UNBOUNDED : (Duration)length;
}

static inline double seconds_of(Duration duration)
{
    return duration == UNBOUNDED ? INFINITY : (double)duration / 1e6;
}

/* Of the entries at one tick, the last gives the state. Before the first entry it is NULL. */
typedef struct TrackEntry {
    Tick at;
    int64_t word;
    bool is_null;
    bool is_sample; /* for a process: one of its intervals starts */
    bool is_jump;   /* In a track with slopes, the entry before does not lead up to this one. */
} TrackEntry;

/* How far a track is known, and the rows that it rests on. None of these has an epsilon. */
typedef struct Extent {
    Tick frontier; /* every entry before it is there */
    Tick stop;     /* the frontier will never pass it */
    Tick first;    /* can still fall, but not below the frontier */
    Tick last;     /* can still rise */
    bool is_finished;
    Tick sure_from; /* rows before the cut change nothing from here on; TICK_FUTURE until that is
                       known */
} Extent;

#define EXTENT_UNKNOWN                                                                             \
    ((Extent){TICK_PAST, TICK_FUTURE, TICK_FUTURE, TICK_PAST, false, TICK_FUTURE})

/* This is the extent of a value that is always in force, and rests on no rows. */
#define EXTENT_TIMELESS                                                                            \
    ((Extent){TICK_FUTURE, TICK_FUTURE, TICK_FUTURE, TICK_PAST, true, TICK_PAST})

typedef VECTOR(TrackEntry) TrackEntries;

typedef struct Track {
    TrackEntries entries;
    int64_t dropped;   /* entries are numbered from the key's first */
    int64_t keep_from; /* the first that a reader still needs, found anew in each round */
    Scalar latest;     /* of the last entry */
    Extent extent;
    bool is_read; /* otherwise only its extent matters */
    bool has_slopes;
    VECTOR(Motion) motions;           /* With slopes, these say how each entry moves on. */
    const struct GroupSignal *lender; /* If this is set, the entries lie among its own. */
} Track;

typedef struct TrackReader {
    Track *track;
    int64_t next;
    Scalar value; /* of the entry before */
} TrackReader;

static inline void track_add(Track *track, Tick at, Scalar value, bool is_sample)
{
    ASSERT(at >= track->extent.frontier);
    ASSERT(track->entries.count == 0 || LAST(track->entries).at <= at);
    PUSH(track->entries) = (TrackEntry){at, value.word, value.is_null, is_sample};
    track->latest = value;
}

/* Unless it is the state already. */
static inline void track_change(Track *track, Tick at, Scalar value)
{
    if (value.is_null != track->latest.is_null ||
        (!value.is_null && value.word != track->latest.word))
        track_add(track, at, value, false);
}

/* For a track with slopes. */
static inline void track_add_curve(Track *track, TrackEntry entry, const Motion *motion)
{
    track_add(track, entry.at, (Scalar){entry.word, entry.is_null}, entry.is_sample);
    LAST(track->entries).is_jump = entry.is_jump;
    PUSH(track->motions) = *motion;
}

static inline int64_t track_end(const Track *track)
{
    return track->dropped + track->entries.count;
}

/* With slopes, the cell itself needs its last entry. */
static inline int64_t track_first_needed(const Track *track)
{
    return min64(track->keep_from,
                 track_end(track) - (track->has_slopes && track->entries.count > 0));
}

/* The tick of the next entry, or TICK_FUTURE. */
static inline Tick reader_peek(const TrackReader *reader)
{
    const Track *track = reader->track;
    ASSERT(reader->next >= track->dropped);
    return reader->next < track_end(track) ? track->entries.items[reader->next - track->dropped].at
                                           : TICK_FUTURE;
}

/* There must be one. */
static inline const TrackEntry *reader_next(const TrackReader *reader)
{
    return &reader->track->entries.items[reader->next - reader->track->dropped];
}

static inline const TrackEntry *reader_take(TrackReader *reader)
{
    const TrackEntry *entry =
        &reader->track->entries.items[reader->next++ - reader->track->dropped];
    reader->value = (Scalar){entry->word, entry->is_null};
    return entry;
}

/* Takes the entries before `limit`. Returns whether there was a sample among them. */
static inline bool reader_skip_to(TrackReader *reader, Tick limit)
{
    bool has_sample = false;
    while (reader_peek(reader) < limit)
        has_sample |= reader_take(reader)->is_sample;
    return has_sample;
}

/* Takes the entries at this tick, and returns the same. */
static inline bool reader_take_tick(TrackReader *reader, Tick at)
{
    return reader_skip_to(reader, at + 1);
}

/* With slopes, it also needs the entry that it has taken last. */
static inline void reader_keep_place(const TrackReader *reader)
{
    Track *track = reader->track;
    track->keep_from = min64(track->keep_from,
                             reader->next - (track->has_slopes && reader->next > track->dropped));
}

/* The state of a track from one entry on. */
typedef struct TrackSegment {
    Scalar value;
    Tick from;
    const Motion *motion; /* This is NULL if it does not move. */
} TrackSegment;

static inline TrackSegment segment_of(const TrackEntry *entry, const Motion *motion)
{
    return (TrackSegment){{entry->word, entry->is_null},
                          entry->at,
                          motion && !entry->is_null && !motion_is_still(motion) ? motion : NULL};
}

/* The result lasts until the track changes. */
static inline TrackSegment reader_segment(const TrackReader *reader)
{
    const Track *track = reader->track;
    const int64_t last = reader->next - track->dropped - 1;
    return track->has_slopes && last >= 0
               ? segment_of(&track->entries.items[last], &track->motions.items[last])
               : (TrackSegment){.value = reader->value};
}

static inline double segment_seconds(const TrackSegment *segment, Tick at)
{
    return seconds_of(ticks_apart(segment->from, at));
}

static inline Scalar segment_value_at(const TrackSegment *segment, Tick at)
{
    if (!segment->motion)
        return segment->value;
    const double number = word_as_number(segment->value.word) +
                          motion_distance(segment->motion, segment_seconds(segment, at));
    return isnan(number) ? SCALAR_NULL : scalar_of_number(number);
}
