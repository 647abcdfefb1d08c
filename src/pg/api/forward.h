/* Calls that concern the monitors on a spec's shards. */
#pragma once

#include "pg/common/extension.h"
#include "pg/live/catalog/monitor.h"
#include "pg/remote/gather.h"

/* As shards_forward, but a polled monitor is on this server, wherever its rows are. */
static inline bool is_forwarded(FunctionCallInfo fcinfo, const char *name, const OwnArgument *own,
                                int64 *total)
{
    extension_require_current();
    return !monitor_find(name) && shards_forward(fcinfo, name, own, total);
}
