/* The indexes by which a repair finds a key's rows. */
#pragma once

#include "pg/live/catalog/monitor.h"

/* Gives a NOTICE for each that is missing. */
void advise_indexes(const Monitor *monitor);
