/* predrel._change: the changes of a live table that wait to be taken. */
#pragma once

#include "pg/live/catalog/monitor_row.h"

/* `columns` are those of take_changes from `kind` on. */
void change_table_add(OwnTable *table, const MonitorRow *monitor, const NullableDatum *columns);
/* Puts out and deletes the oldest. It waits for other takers until their transactions end. */
void change_table_take(const MonitorRow *monitor, int64 most, FunctionCallInfo fcinfo);
bool change_table_has_any(const MonitorRow *monitor);
