/*
 * A poll stands in for triggers. It reads the rows that `poll` covers, and hands on the new ones as
 * input, and what differs from its marks as corrections. It also checks a stretch of older rows.
 */
#pragma once

#include "pg/live/store/xact_buffer.h"

#include "pg/live/apply/waiting_work.h"

/* All keys must be locked. `to` can be MOMENT_PAST. */
PollResult poll_sources(XactBuffer *buffer, Moment to, Snapshot snapshot);
