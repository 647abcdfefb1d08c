/* What a transaction does to a maintained live table. Only its net effect is reported. */
#pragma once

#include "pg/live/store/xact_buffer.h"

static inline bool monitor_reports_changes(const Monitor *monitor)
{
    return monitor->stored.keeps_changes ||
           (monitor->stored.notifies && monitor->stored.can_repair);
}

/* Either row can be NULL. They have the columns of a SolutionBuffer. */
void change_log_add(XactBuffer *buffer, const TupleTableSlot *before, const TupleTableSlot *after,
                    bool is_revision);
/* Turns the log into rows of predrel._change, and notifications. */
void change_log_publish(XactBuffer *buffer);
