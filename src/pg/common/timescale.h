/* What predrel needs to know of TimescaleDB. Without it, no table is compressed. */
#pragma once

#include "pg/common/compat.h"

#include "utils/snapshot.h"

/* The table that holds a chunk's compressed rows, or InvalidOid. */
Oid timescale_compressed_table(Oid chunk, Snapshot snapshot);
/* Until the transaction ends, a statement may decompress any number of rows. */
void timescale_lift_decompression_limit(void);
