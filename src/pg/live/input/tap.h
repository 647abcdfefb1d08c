/* A tap keeps the columns that one monitor needs of a statement's rows, until the commit. */
#pragma once

#include "pg/live/catalog/readers.h"

#include "commands/trigger.h"

typedef struct Tap Tap;

/* `*tap` starts as NULL, and lasts as long as `memory`. */
void tap_take_row(Tap **tap, const Reader *reader, const TriggerData *trigger,
                  MemoryContext memory);
/* An UPDATE that moves a row to another partition fires DELETE, then INSERT. Replication sets no
 * mark. */
bool is_moved(const TriggerData *trigger);
