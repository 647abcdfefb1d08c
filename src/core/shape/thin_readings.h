/*
 * Thins the readings of one stream to those at which an interval can begin or end, and the first
 * and last. Parts of a log that are thinned apart give the same intervals as the whole does, as
 * long as they follow one another in time.
 */
#pragma once

#include "core/shape/shaper.h"

void thin_readings(RowReader *reader, int process, const Shaping *shaping, IdOrder ids,
                   RowSink sink, void *context);
/* For a stream made of thinned parts: whether each ends before the next begins. */
bool stream_parts_follow(RowReader *reader, int process);
