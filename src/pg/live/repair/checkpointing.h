/*
 * Feeds a maintained key a stretch of rows at once, and leaves checkpoints on the way.
 *
 * The starts and ends between two checkpoints lie in one cell of the history, and so do those after
 * the last one. So wherever the history begins, a checkpoint has all rows before it.
 */
#pragma once

#include "pg/live/repair/applier.h"

/* Takes the rows that `keeps` accepts, and then the promises of `last`. It may be partial. */
void milestones_feed(Applier *applier, RowReader *rows, const Delivery *last, RowFilter keeps,
                     void *context);
/* The same for rows that come from the sources, and follow `replays_after`. */
void milestones_replay(Applier *applier, RowReader *rows, const Delivery *last);
/* After the rows up to `cut`. */
void milestones_save(Applier *applier, Moment cut);
/* Whether a row of this time, which is not late, belongs in a checkpoint. */
bool milestones_have_passed(const Applier *applier, Moment time);
/* Makes the driver what it was before the changes from `time` on, and sets `replays_after`. The
 * later checkpoints are left to the caller. `present` is the key's state, or NULL. */
void milestones_go_back(Applier *applier, const bytea *present, Moment time);
/* What it would be after an advance to `cut`, in a spare driver. */
LiveDriver *milestones_conclude(Applier *applier, const bytea *state, Moment cut);
/* After feeding. It clears `is_worth_keeping` if the key could begin anew. */
void milestones_prune(Applier *applier);
