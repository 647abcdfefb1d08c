/* The one driving loop: pulls intervals from a producer, and has them searched a stretch of time at
 * once. */
#pragma once

#include "core/detect/detector.h"

/* Small enough for the intervals and their queues to stay in the processor's cache. */
#define DEFAULT_STRETCH 2048

typedef struct Driver {
    Producer *producer;
    Detector *detector;
    int stretch; /* intervals to add between two searches */
    bool is_searching;
    Moment through; /* of the last search */
} Driver;

/* For what the producer has now. */
static inline Driver driver_start(Producer *producer, Detector *detector)
{
    return (Driver){producer, detector, DEFAULT_STRETCH, false, MOMENT_PAST};
}

/* NULL after the last. Valid until the next call. */
const Solution *driver_next(Driver *driver);
