/* Gives a key's driver new rows and promises, and reports the solutions that follow from them. */
#pragma once

#include "core/live/live_driver.h"

typedef struct Delivery {
    RowReader *rows;
    SlotSet processes;        /* These have rows. */
    Moment newest[MAX_SLOTS]; /* This is the latest start of each. */
    Moment advanced;          /* This was promised before the rows, or is MOMENT_PAST. */
    Moment advances_to;       /* This is promised with them. */
    bool updates_ongoing;     /* Reports how far ongoing ends have moved. */
    bool updates_measures;    /* Reports provisional measures again. */
    bool is_partial;          /* More rows follow at once, so only what is final is reported. */
    const Moment *floors;     /* See live_find_floors. This can be NULL. */
} Delivery;

void live_feed(LiveDriver *driver, const Delivery *delivery);
/* Returns the shared processes of readings that fill a lane by themselves. */
SlotSet live_shared_readings(const LiveDriver *driver);
