/* Finds the keys of a spec without reading its rows: from an index, or from TimescaleDB's segments.
 */
#pragma once

#include "pg/scan/binding.h"
#include "pg/scan/keys.h"

/*
 * Returns at least the keys that have rows of these processes. It returns NULL if that would cost
 * much of a scan, if there are `most` or more, or if some key is more than a column.
 */
const Keys *keys_of_sources(const Binding *binding, SlotSet processes, int most);
