/*
 * Brings a key up to date. For a row that is late, corrected or deleted, it goes back to
 * a checkpoint, and replays the sources until its state is that of a later one.
 */
#pragma once

#include "pg/live/repair/checkpointing.h"

/* The applier's driver has the key's state, before and after. */
void repair_and_feed(Applier *applier, SlotSet purged);
/* Leaves a checkpoint at `cut`, which has the rows of these processes that the delivery deletes. */
void repair_checkpoint_deleted_rows(Applier *applier, SlotSet processes, Moment cut);
