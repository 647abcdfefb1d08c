/* Batch detection: shapes the rows of one key and feeds the detector, a stretch of time at once. */
#pragma once

#include "core/detect/detector.h"
#include "core/shape/shaper.h"

typedef struct Feeder {
    const Pattern *pattern;
    RowReader *reader;
    const IdOrder *ids;
    /* By process: the rows stop before this time, but the log goes on. */
    bool is_cut[MAX_SLOTS];
    Moment present[MAX_SLOTS];
    int stretch; /* intervals to add between two steps of the detector */
    Shaper *shapers;
} Feeder;

Feeder *feeder_new(const Pattern *pattern, RowReader *reader, const IdOrder *ids);
void feeder_detect(Feeder *feeder, Detector *detector);

/* For the intervals of one process alone: start, then pull while the lane is flowing. */
void feeder_start_lane(Feeder *feeder, int process, Lane *lane);
void feeder_pull(Feeder *feeder, int process, Lane *lane);
