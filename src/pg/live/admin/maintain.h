/* Starts a monitor that can repair, or gives a running monitor the arguments of predrel.maintain.
 */
#pragma once

#include "pg/common/host.h"

#include "fmgr.h"

enum {
    MAINTAIN_SPEC,
    MAINTAIN_LATENESS,
    MAINTAIN_SKEW,
    MAINTAIN_QUEUED,
    MAINTAIN_NOTIFY,
    MAINTAIN_DELAY,
    MAINTAIN_CHANGES,
    MAINTAIN_HISTORY,
    MAINTAIN_MAX_FUTURE,
    MAINTAIN_POLL,
    MAINTAIN_CLOCK
};

/* The arguments must have been checked. It returns the live table. */
Oid monitor_maintain(FunctionCallInfo fcinfo, const char *name);
/* Returns UNBOUNDED for NULL. */
Duration duration_argument(FunctionCallInfo fcinfo, int n, const char *name);
/* The function's arguments are the first parameters of the SQL. A text follows, unless it is 0. */
Datum call_with_arguments(const char *sql, FunctionCallInfo fcinfo, Datum text);
