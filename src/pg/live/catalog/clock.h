/* The clock as monitors see it, and what it means for each of them. */
#pragma once

#include "pg/live/catalog/monitor.h"

#include "core/live/key_present.h"

/* A sensor's clock may be this far ahead before its rows wait. */
#define CLOCK_TOLERANCE USECS_PER_MINUTE

/* Returns the wall clock, unless a test has set predrel.test_clock. */
Moment monitor_now(void);
/* `advanced` is the monitor's last advance. */
StepClock step_clock(const Monitor *monitor, Moment now, Moment advanced);
/* Puts a key's due time off while the key stands still after a restart of the server. */
Moment due_after_restart(const StepClock *clock, const KeyPresent *present, Moment due);
/* Returns the time to which the worker advances the monitor, or MOMENT_PAST if it does not. */
Moment clock_advances_to(const MonitorRow *monitor);
