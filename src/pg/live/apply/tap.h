/* A tap keeps the columns that one monitor needs of a statement's rows, until the commit. */
#pragma once

#include "pg/live/catalog/readers.h"

#include "commands/trigger.h"

typedef struct Tap Tap;

/* `*tap` starts as NULL, and lasts as long as `memory`. */
void tap_take_row(Tap **tap, const Reader *reader, const TriggerData *trigger,
                  MemoryContext memory);
/* The same for an inserted row with the columns of the stream index. It lasts until the commit. */
void tap_take_held_row(Tap **tap, const Readers *readers, int reader, const NullableDatum *row,
                       SubTransactionId tag);
/* Returns a value that outlasts its tuple, and adds the memory that it takes to `size`. */
Datum copy_column(Datum value, Form_pg_attribute column, MemoryContext memory, size_t *size);
/* An UPDATE that moves a row to another partition fires DELETE, then INSERT. Replication sets no
 * mark. */
bool is_moved(const TriggerData *trigger);
