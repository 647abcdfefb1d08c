/* One stream of one key, as far as monitors sleep through its readings. */
#pragma once

#include "pg/common/host.h"

#include "core/flow/value_range.h"
#include "core/shape/shape_codec.h"

/* This number of wakings is never a monitor's. */
#define NO_WAKINGS (-1)
#define KEEPS_ALL_READINGS 0

/* A reading can be skipped if it meets all of these. */
typedef struct SleepTerms {
    ValueRange band;
    Moment from;
    Moment until;
    Moment due;         /* The clock is before this. */
    Duration least_lag; /* The reading is at least this far behind the clock. */
} SleepTerms;

typedef struct Sleeper {
    int32 monitor;
    int32 wakings;
    int first;     /* The stream had skipped so many readings when the monitor fell asleep. */
    int keeps;     /* It needs so many of the last readings, or KEEPS_ALL_READINGS. */
    bool has_rows; /* It gets the rows of this commit itself. This is not stored. */
} Sleeper;

typedef struct SkippedReading {
    Moment at;
    double value;
} SkippedReading;

/* How far the skipped readings go. */
typedef struct SkipCount {
    int readings;
    Moment written_at; /* The clock showed this when the last of them came. */
} SkipCount;

typedef struct SleepingStream {
    uint64 number;
    SleepTerms terms; /* These are the strictest terms of all who have slept since it was made. */
    SkipCount skipped;
    VECTOR(SkippedReading) readings; /* These are the last ones. */
    VECTOR(Sleeper) sleepers;
    /* The others are not stored. */
    SkipCount before_commit;
    Moment from_before_commit;
    bool is_disturbed; /* A row of this commit did not meet the terms. */
} SleepingStream;

/* What one monitor has slept through. */
typedef struct SkippedReadings {
    const SkippedReading *last;
    int count; /* of those */
    int total; /* with those that were not kept */
    Moment written_at;
} SkippedReadings;

/* Takes the reading, or else gives back all of this commit and is disturbed. NaN is never taken. */
void sleeping_stream_skip(SleepingStream *stream, SkippedReading reading, Moment now);
/* Returns NULL if the monitor does not sleep there. `stream` may be NULL. */
Sleeper *sleeping_stream_find(const SleepingStream *stream, int32 monitor);
/* Whether the monitor can do without the rows of this commit. */
bool sleeper_sleeps_on(const SleepingStream *stream, const Sleeper *sleeper, int32 wakings);
SkippedReadings sleeper_readings(const SleepingStream *stream, const Sleeper *sleeper);
void sleeping_stream_add(SleepingStream *stream, Sleeper sleeper, const SleepTerms *terms);
void sleeping_stream_remove(SleepingStream *stream, Sleeper *sleeper);
/* It writes only the readings that some sleeper needs. Later releases must read this form. */
void sleeping_stream_code(ShapeCodec *times, SleepingStream *stream);
