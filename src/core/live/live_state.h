/* The stored form of a driver. Later releases must read it, so it changes only under a new number.
 */
#pragma once

#include "core/live/live_driver.h"

typedef enum StateForm {
    STATE_WHOLE,
    STATE_CHECKPOINT, /* This leaves out the reported solutions. */
    STATE_DIGEST,     /* Drivers with equal digests give equal solutions for the same rows. */
} StateForm;

void live_save(LiveDriver *driver, StateForm form, Bytes *bytes);
void live_load(LiveDriver *driver, const void *bytes, size_t size);
/* Notes that the driver has taken rows of which no checkpoint knows. */
void live_note_no_checkpoints(LiveDriver *driver);
/* Before a preview, makes the flow the settled one, if there is any, and keeps a copy of that. */
void live_keep_flow(LiveDriver *driver);
/* Puts that copy back, if there is one. */
void live_restore_flow(LiveDriver *driver);
