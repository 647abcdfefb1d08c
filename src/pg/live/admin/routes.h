/* Stores in a monitor's row what writers must know of it without compiling it. */
#pragma once

#include "pg/live/catalog/monitor.h"

/* Sets the columns `tags` and `streams` of predrel._monitor. */
void routes_store(const Monitor *monitor);
