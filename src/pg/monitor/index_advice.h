/* The indexes by which a repair finds a key's rows. */
#pragma once

#include "pg/monitor/monitor.h"

/* Gives a NOTICE for each that is missing. */
void advise_indexes(const Monitor *monitor);
