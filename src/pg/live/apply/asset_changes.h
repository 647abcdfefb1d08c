/* A change of an attribute applies to its keys from now on, as an edit of the spec does. */
#pragma once

#include "pg/live/store/xact_buffer.h"

#include "utils/snapshot.h"

/* Brings the monitor's copy of its attributes up to date, and returns the AssetChanges. */
List *assets_copy(const Monitor *monitor, Snapshot snapshot);
/*
 * The same, and rebuilds the keys that it concerns. All keys must be locked, and the transaction's
 * own rows must be in the queue. Returns the number of new solutions, or -1 if it rebuilt no key.
 */
int64 assets_follow(XactBuffer *buffer, Snapshot snapshot);
