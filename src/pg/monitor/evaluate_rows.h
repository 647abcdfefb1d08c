/*
 * Turns raw rows into batches and misses. It takes many at once, since becoming the owner and
 * guarding against errors costs more than the expressions do.
 */
#pragma once

#include "pg/monitor/xact_buffer.h"

void inbox_evaluate(Inbox *inbox);
/* Evaluates the raw rows, and lists those that were missed. Only batches are left. */
void inbox_sort_out(Inbox *inbox);
/* For a caller that reads the sources instead. */
void inbox_discard(Inbox *inbox);
