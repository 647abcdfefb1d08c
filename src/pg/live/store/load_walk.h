/* Goes through all rows of a load, stream by stream. */
#pragma once

#include "pg/scan/load.h"

/* `key` is 0 for a shared process. `row` is NULL after a stream's last. What it allocates is freed.
 */
typedef void (*LoadedRowUser)(void *context, Load *load, int process, Datum key, const Row *row);

void load_walk(Load *load, LoadedRowUser use, void *context);
