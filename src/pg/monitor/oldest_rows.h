/* How far back the rows went that a monitor has taken, in predrel._oldest. That shows a refresh
 * whether some were purged. */
#pragma once

#include "pg/monitor/monitor.h"

/* MOMENT_FUTURE if nothing is known. */
Moment oldest_rows_read(const Monitor *monitor, Oid source);
/* `starts` goes by process. Rows are only added, so writers never wait for each other. */
void oldest_rows_note(const Monitor *monitor, const Moment *starts);
