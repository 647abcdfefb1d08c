/*
 * The commonest rows go from a page's columns straight into a load: those with exact times, whose
 * process needs no executor. It stops at any row that is out of the ordinary, and leaves that to
 * the extractor, which defines what a row means.
 */
#pragma once

#include "pg/scan/heap_reader.h"
#include "pg/scan/load.h"

typedef struct PlainProcess PlainProcess;

/* NULL if the process is not that plain. */
const PlainProcess *plain_process_new(Load *load, const ProcessProbes *of, int process,
                                      const HeapReader *reader);
/* Adds the rows at these places of the page. Returns the first that it can't, or `end`. */
const uint16 *plain_rows_add(const PlainProcess *plain, const uint16 *next, const uint16 *end);
