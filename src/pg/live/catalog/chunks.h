/*
 * Keeps predrel._chunk, the list of a hypertable's chunks whose rows a monitor has had. TimescaleDB
 * makes, drops, attaches and detaches them without a word. See sql/install/14_chunks.sql.
 */
#pragma once

#include "pg/live/catalog/monitor_row.h"

#include "commands/trigger.h"

/* Whether it is a child of the source, other than a partition. */
bool is_chunk_of(Oid table, Oid source);
/* Returns InvalidOid for a partition, and for a table without a parent. */
Oid chunk_parent(Relation table);
/* For a statement's first row in a chunk. It completes the chunk's triggers, and lists a new one.
 */
void chunks_note_write(Oid source, const TriggerData *trigger);
void chunks_note_truncation(Oid chunk);
/* For a write to a table that has the trigger and is no source. Returns whether it is a detached
 * chunk. */
bool chunks_note_stray_write(Oid table);
/* Makes the monitor stale if rows have come or gone with a chunk. */
void chunks_review(const MonitorRow *monitor);
/* Before the sources are read anew. It locks writers out of the chunks whose triggers it mends. */
void chunks_start_over(const MonitorRow *monitor);
