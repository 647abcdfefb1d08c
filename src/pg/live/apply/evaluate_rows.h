/*
 * Turns raw rows into batches and misses. It takes many at once, since becoming the owner and
 * guarding against errors costs more than the expressions do.
 */
#pragma once

#include "pg/live/store/xact_buffer.h"

void xact_evaluate(XactBuffer *buffer);
/* Evaluates the raw rows, and lists those that were missed. Only batches are left. */
void xact_sort_out(XactBuffer *buffer);
/* For a caller that reads the sources instead. */
void xact_discard(XactBuffer *buffer);
