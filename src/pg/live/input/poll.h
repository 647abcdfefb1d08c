/*
 * What stands in for the triggers of a polled monitor. It reads the rows that `poll` covers, and
 * hands on the new ones as input, and what differs from its marks as corrections.
 */
#pragma once

#include "pg/live/store/history.h"
#include "pg/live/store/xact_buffer.h"
#include "pg/scan/pieces.h"

static inline bool is_polled(const Monitor *monitor)
{
    return monitor->stored.poll != UNBOUNDED;
}

/* Before the snapshot, to which a table that is then truncated or rewritten would look empty. */
void poll_lock_sources(const Monitor *monitor);
/*
 * With all keys locked. `to` can be MOMENT_PAST. If the sources can't be
 * read, it returns false, and the monitor is stale until they can.
 */
bool poll_sources(XactBuffer *buffer, Moment to, Snapshot snapshot);
/* The latest start of the rows that it has read. */
Moment poll_last_start(const Monitor *monitor);
/* The same, for the rows that a rebuild of all keys is to take. */
Moment poll_last_start_anew(const Monitor *monitor, Moment advanced);
/* After that rebuild, from the very rows that it took. */
void poll_start_over(const Monitor *monitor, Pieces *pieces, Moment advanced,
                     const History *history);
