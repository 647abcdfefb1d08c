/* predrel._oldest: how far back the rows went that a monitor has taken, which shows a refresh
 * whether some were purged. The live table's entry is the horizon at which all were last found
 * gone. */
#pragma once

#include "pg/live/catalog/monitor.h"

/* MOMENT_FUTURE if nothing is known. */
Moment oldest_rows_read(const Monitor *monitor, Oid source);
/* `starts` goes by process. Rows are only added, so writers never wait for each other. */
void oldest_rows_note(const Monitor *monitor, const Moment *starts);
/* With all keys locked. MOMENT_FUTURE forgets it. */
void oldest_rows_reset(const Monitor *monitor, Oid source, Moment start);
/* A maintained monitor sees its retention. Rows that end before this time have been purged. */
void oldest_rows_note_purge(const Monitor *monitor, Moment before);
/* The latest such time, or MOMENT_PAST. */
Moment oldest_rows_last_purge(const Monitor *monitor);
