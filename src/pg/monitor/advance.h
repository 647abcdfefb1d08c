/* What predrel.advance, predrel.drain and the worker do for a monitor. */
#pragma once

#include "pg/monitor/xact_buffer.h"

/* `to` is MOMENT_PAST for a drain. Returns the number of new solutions. */
int64 monitor_advance(XactBuffer *buffer, Moment to, bool takes_queue);
