/*
 * Hands each monitor what the transaction has written for it. Detection waits for the commit, so
 * that all locks can be taken in one order: by depth, by spec, by key.
 */
#pragma once

#include "pg/live/apply/buffers.h"

/* Has the commit, and each rollback to a savepoint, look at the buffers and the held rows. */
void commit_expect_rows(void);
/* For a call that works on a monitor. Afterwards, the buffer has all rows of this transaction. */
XactBuffer *xact_for(Monitor *monitor);
