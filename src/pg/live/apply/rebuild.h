/*
 * Makes a monitor's states anew from its sources, and brings its live table into line. Writers need
 * not be locked out, since rows that the snapshot misses reach the new states at their commits.
 */
#pragma once

#include "pg/live/repair/applier.h"

/* Returns the number of new solutions. */
int64 monitor_rebuild(XactBuffer *buffer, Rebuild rebuild);
