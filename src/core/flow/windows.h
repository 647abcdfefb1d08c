/* The cells that keep the last entries of their input: sliding windows, the last n samples, and
 * `ago`. */
#pragma once

#include "core/flow/accumulator.h"

/* For FLOW_WINDOW, FLOW_LAST and FLOW_AGO. */
typedef struct SlidingWindow {
    EntryQueue entries;
    EntryQueue candidates;
    Summary summary;
    TrackEntry left; /* This is the last entry that has left, so it is in force at the start. */
    Motion left_motion;
    Tick since; /* An aggregate over time has counted the window that ends here. */
    int64_t sure_samples;
    Tick sure_from;
} SlidingWindow;

void window_start(FlowCell *cell);
void window_run(FlowCell *cell);
void last_samples_run(FlowCell *cell);
void ago_run(FlowCell *cell);
void window_code(ShapeCodec *shapes, FlowCell *cell);
/* Takes the reader's next entry into the window. */
void window_enter(FlowCell *cell, TrackReader *reader);
/* Returns a range that has all values in the window. */
ValueRange window_values(const FlowCell *cell);
/* Returns when some of its entries will have left, if it has more than those. */
Moment window_after_some_entries(const FlowCell *cell);
