/* Interval timestamps for clocks that drift (Yoneki and Bacon). All rounding is outwards. */
#pragma once

#include "core/time/span.h"

/* Every drift lies in [0, 1). */
typedef struct Hop {
    Moment sent;         /* on the sender's clock; finite, and not before the stamp */
    Moment received;     /* on the receiver's clock; finite */
    Duration round_trip; /* on the sender's clock; not negative */
    double sender_drift;
    double receiver_drift;
} Hop;

/* The true time of a reading from a clock that was right at `synced_at`. Both are finite. */
Span clock_drifted(Moment reading, Moment synced_at, double drift);
/* A stamp on the sender's clock, as the receiver's clock would have read it. */
Span clock_transfer(const Span *stamp, const Hop *hop);
/* Whether the gap between two values on one clock is at most `limit` of real time. */
Verdict clock_within(const Span *a, const Span *b, Duration limit, double drift);
