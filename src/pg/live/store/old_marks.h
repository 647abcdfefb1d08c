/*
 * predrel._old_mark has one checksum for each stretch of a polled monitor's history that lies
 * before its window. Each poll reads one such stretch again, from the newest to the oldest and
 * round again. A row belongs to the stretch of its start. Its start and its end count once they are
 * before the window.
 */
#pragma once

#include "pg/live/catalog/monitor.h"
#include "pg/scan/load.h"

/* Brings the checksums up to date with these rows, as the start of the window moves on. */
void old_marks_add(const Monitor *monitor, Load *load, Moment history_from, Moment from, Moment to);
/* Deletes the checksums of the stretches that begin before this time. */
void old_marks_delete(const Monitor *monitor, Moment before);
/*
 * Reads the stretch before `*checked_from`, and moves that time on. Returns false if the rows
 * differ from the checksum.
 */
bool old_marks_check(const Monitor *monitor, const Binding *binding, Moment history_from,
                     Moment window_from, Moment *checked_from);
