/* What predrel.advance, predrel.drain, predrel.retire and the worker do for a monitor. */
#pragma once

#include "pg/live/apply/apply.h"

/* Returns the number of new solutions. */
int64 monitor_advance(XactBuffer *buffer, ApplyRequest request);
