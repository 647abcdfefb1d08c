/*
 * Brings a maintained key up to date. For a row that is late, corrected or deleted, it goes back to
 * a checkpoint, and replays the sources until its state is that of a later one.
 */
#pragma once

#include "pg/monitor/milestones.h"

/* The applier's driver has the key's state, before and after. */
void repair_and_feed(Applier *applier);
