/*
 * A key sleeps while its readings can change no solution. The host then keeps them from the driver,
 * and hands it the last of them when the key wakes. README.md says why that is exact.
 */
#pragma once

#include "core/flow/value_range.h"
#include "core/live/live_driver.h"

/* The readings that a key can do without. */
typedef struct SleepPlan {
    SlotSet processes;           /* A row of any other process wakes the key. */
    SlotSet open;                /* These processes of readings have an open interval. */
    ValueRange bands[MAX_SLOTS]; /* The values of each signal must stay in its band. */
    Moment from[MAX_SLOTS];      /* The next reading of each process must not be earlier. */
    Moment until; /* From this time on, a solution can change or a sensor fall silent. */
    bool awaits_only_silence; /* Then each skipped reading puts `until` off. */
    bool needs_every_reading; /* Otherwise only the last one of each process matters. */
} SleepPlan;

/* This follows a feed. Returns false if the key must stay awake. */
bool live_plan_sleep(LiveDriver *driver, SleepPlan *plan);
/* Gives a driver that was just loaded a reading that it slept through. The next feed acts on it. */
void live_take_skipped(LiveDriver *driver, int process, Moment time, double value);
