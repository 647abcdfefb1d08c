/* Makes a monitor's state anew from its sources, and brings its live table into line. */
#pragma once

#include "pg/monitor/retention.h"

/* Returns the number of new solutions. */
int64 monitor_rebuild(Monitor *monitor, Recollection recollection);
