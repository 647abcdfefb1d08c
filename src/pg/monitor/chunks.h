/*
 * Keeps predrel._chunk, the list of a hypertable's chunks whose rows a monitor has had. TimescaleDB
 * makes, drops, attaches and detaches them without a word. See sql/install/12_chunks.sql.
 */
#pragma once

#include "pg/monitor/monitor_row.h"

#include "utils/relcache.h"

/* Whether it is a child of the source, other than a partition. */
bool is_chunk_of(Oid table, Oid source);
/* For a row that is inserted into a chunk. The first one lists it. */
void chunks_note_insert(const MonitorRow *monitor, Relation chunk, ItemPointer row);
void chunks_note_truncation(const MonitorRow *monitor, Oid chunk);
/* For a write to a table that has the monitor's trigger. False unless it is a detached chunk. */
bool chunks_note_stray_write(const MonitorRow *monitor, Oid table);
/* Makes the monitor stale if rows have come or gone with a chunk. */
void chunks_review(const MonitorRow *monitor);
/* Before the sources are read anew. It locks writers out of the chunks whose triggers it mends. */
void chunks_start_over(const MonitorRow *monitor);
