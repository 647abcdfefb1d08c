/*
 * A poll stands in for triggers. It reads the rows that `poll` covers, and hands on the new ones as
 * input, and what differs from its marks as corrections. It also checks a stretch of older rows.
 */
#pragma once

#include "pg/live/store/xact_buffer.h"

typedef enum PollResult {
    POLL_FAILED, /* The monitor is stale until the sources can be read. */
    POLL_DONE,
    POLL_FOUND_OLD_CHANGE
} PollResult;

/* All keys must be locked. `to` can be MOMENT_PAST. */
PollResult poll_sources(XactBuffer *buffer, Moment to, Snapshot snapshot);
