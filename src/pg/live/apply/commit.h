/*
 * Hands each monitor what the transaction has written for it. Detection waits for the commit, so
 * that all locks can be taken in one order: by depth, by spec, by key.
 */
#pragma once

#include "pg/live/apply/evaluate_rows.h"

/* It lasts until the transaction ends. */
XactBuffer *xact_for(Monitor *monitor);
