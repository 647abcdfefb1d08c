/* Calendar periods of one length, in the session's time zone. */
#pragma once

#include "pg/common/host.h"

/* Monday 2001-01-01. */
#define CALENDAR_ORIGIN (366 * USECS_PER_DAY)

typedef struct Calendar {
    Interval length;
    Timestamp origin; /* local */
} Calendar;

Calendar *calendar_new(const Interval *length, Timestamp origin);
/* The start of the period that contains `at`, and in `next` that of the next. */
Moment calendar_find_period(const void *calendar, Moment at, Moment *next);
