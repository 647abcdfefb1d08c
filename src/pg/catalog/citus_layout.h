/* How the work of a spec is divided among the shards of Citus. */
#pragma once

#include "pg/catalog/spec.h"

/*
 * By key, if each shard has all rows that its keys need. It is chosen anew for each call, since
 * tables can be distributed, and cease to be co-located, at any time.
 */
Layout citus_layout(const Spec *spec);
