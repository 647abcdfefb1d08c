/*
 * Keeps one role's monitors from holding up or ending the worker. A role gets a second of each
 * round. If it takes longer, or its code ends the worker, its monitors get a process of their own.
 */
#pragma once

#include "pg/live/launch/worker_launch.h"

/* The options must last as long as the process, since a successor gets them. */
void turns_install(WorkerOptions *given);
void turns_begin_round(void);
/* Returns false if another process serves the role. Otherwise the turn is timed until it ends. */
bool turn_begin(Oid role);
/* Returns whether the turn has been cancelled for taking too long. */
bool turn_end(void);
