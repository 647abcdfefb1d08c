/*
 * Feeds a key a stretch of rows at once, and leaves checkpoints on the way.
 *
 * The starts and ends between two checkpoints lie in one cell of the history, and so do those after
 * the last one. So wherever the history begins, a checkpoint has all rows before it.
 */
#pragma once

#include "pg/live/repair/applier.h"

/* Takes the rows that `keeps` accepts, and then the promises of `last`, which may be partial. */
void feed_with_checkpoints(Applier *applier, RowReader *rows, const Delivery *last, RowFilter keeps,
                           void *context);
/* The same for rows from the sources. It leaves out those that the driver has had. */
void replay_with_checkpoints(Applier *applier, RowReader *rows, const Delivery *last);
/* The driver must have had exactly the rows up to `cut`. */
void save_checkpoint(Applier *applier, Moment cut);
/* Whether a row of this time, which is not late, belongs in a checkpoint that is there already. */
bool belongs_in_checkpoint(const Applier *applier, Moment time);
/* Makes the driver what it was before `time`. The caller must delete the later checkpoints. */
void go_back_to_checkpoint(Applier *applier, Moment time);
/* Returns a spare driver with what the state would be after an advance to `cut`. */
LiveDriver *advance_copy(Applier *applier, const bytea *state, Moment cut);
/* Deletes the checkpoints that the history has left behind, and finds out if the key is idle. */
void prune_checkpoints(Applier *applier);
