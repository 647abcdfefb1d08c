/*
 * Reads large tables with parallel workers. Each takes ranges of blocks, so an ordered log stays
 * ordered, and leaves its runs in files that the leader then reads like its own.
 */
#pragma once

#include "pg/scan/load.h"

/* `tables` are the scan's source_scan_tables. False if they are better read alone. */
bool read_in_parallel(Load *load, const SourceScan *scan, List *tables);
