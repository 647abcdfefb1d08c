/* What predrel.advance, predrel.drain, predrel.retire and the worker do for a monitor. */
#pragma once

#include "pg/live/apply/apply.h"

/* Takes the queue, polls, and advances the monitors that read the live table. Returns the number of
 * new solutions. */
int64 monitor_advance(XactBuffer *buffer, ApplyRequest request);
