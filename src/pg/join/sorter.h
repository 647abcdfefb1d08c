/* Puts the rows of one side in order: in memory while they fit, else by merging sorted runs. */
#pragma once

#include "pg/join/tape.h"

typedef struct Sorter Sorter;

/* It allocates in the memory context that is current, which must outlast it. */
Sorter *sorter_create(size_t memory);
void sorter_add(Sorter *sorter, const LooseRow *row);
/* Ends the adding, or goes back to the first row. */
void sorter_start(Sorter *sorter);
/* NULL after the last. A row is valid until the next call. */
const JoinRow *sorter_next(Sorter *sorter);
bool sorter_is_empty(const Sorter *sorter);
uint64 sorter_memory_used(const Sorter *sorter);
uint64 sorter_disk_used(const Sorter *sorter);
void sorter_free(Sorter *sorter);
