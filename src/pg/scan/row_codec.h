/*
 * Evaluated rows as bytes: how they wait for the commit, and how they are stored in the queue.
 * Every later version must read this format.
 */
#pragma once

#include "pg/scan/load.h"

#include "core/time/time_codec.h"

typedef struct BatchWriter {
    const Binding *binding;
    Bytes bytes;
    Codec codec;
    KeyTable keys; /* a key is spelled out once, and then known by its number */
    uint32 written_keys;
    int row_count;
} BatchWriter;

void batch_writer_init(BatchWriter *writer, const Binding *binding);
/* After an error, the batch is whole but must take no more rows. Under the spec's settings. */
void batch_write(BatchWriter *writer, int process, const Extracted *extracted);
/* False if it has no rows. */
bool batch_finish(BatchWriter *writer);
int batch_row_count(const Bytes *batch);
/* Adds the rows to the load, which must have the wide format if some finish others. */
void batch_read(Load *load, const void *bytes, size_t size);
