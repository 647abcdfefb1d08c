/* Rows in memory, and batch detection on them. */
#pragma once

#include "core/drive/batch_producer.h"
#include "core/drive/driver.h"
#include "test_host.h"

typedef struct Log {
    RowReader reader;
    const Pattern *pattern;
    int block_rows; /* how many the reader hands over at once */
    int stretch;    /* the driver's; 0 for its default */
    VECTOR(int64_t) words[MAX_SLOTS];
    int next[MAX_SLOTS];
} Log;

typedef struct Findings {
    int64_t count;
    uint64_t digest; /* of every solution's ids and verdict, in order */
    Id first[MAX_SLOTS];
    DetectorStats stats;
} Findings;

/* Resolved and checked, with a process for each name. */
Pattern *pattern_from_text(const char *text);
/* Only a wide log holds uncertain times. */
Log *log_new(const Pattern *pattern, bool is_wide);
/* In order of their earliest starts. A row's id is its place in its process, from 0. */
void log_add(Log *log, int process, Span span, uint32_t flags);
/* Instants and periods that touch, nest and repeat; in a wide log, uncertain ones too. */
void log_add_random_rows(Log *log, int most_rows, uint64_t *seed);
Findings log_detect(Log *log, DetectionMode mode, bool maybe);

/* From 0 to limit - 1. */
static inline int random_below(uint64_t *seed, int limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((*seed >> 33) % (uint64_t)limit);
}
