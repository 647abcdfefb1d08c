/* The rows that a monitor could not use. They are listed in predrel.missed, and make it stale. */
#pragma once

#include "pg/live/catalog/monitor_row.h"

#include "core/time/time_codec.h"

/* Each row has a reason for being stale, and the name that predrel.missed shows for it. */
#define MISS_REASONS(ROW)                                                                          \
    ROW(MISS_LATE, "late")                                                                         \
    ROW(MISS_FUTURE, "future")                                                                     \
    ROW(MISS_ERROR, "error")                                                                       \
    ROW(MISS_UPDATED, "updated")                                                                   \
    ROW(MISS_ALTERED, "altered")                                                                   \
    ROW(MISS_UNREADABLE, "unreadable")                                                             \
    ROW(MISS_WITHDRAWN, "withdrawn")                                                               \
    ROW(MISS_ATTRIBUTE, "attribute")                                                               \
    ROW(MISS_LIMIT, "limit")                                                                       \
    ROW(MISS_BROKEN, "monitor broken")

#define MISS_CONSTANT(constant, name) constant,
typedef enum MissReason { MISS_NONE, MISS_REASONS(MISS_CONSTANT) } MissReason;

/* All but the reason and the detail can be NULL. */
typedef struct Miss {
    MissReason reason;
    const char *detail;
    const char *process;
    const char *key;
    const char *id;
    const Span *stamp;
    const char *hint; /* for the WARNING, if a refresh alone would not help */
    bool is_cured;    /* the row is gone from the future; without a process, formulas no longer fail
                         after the stamp */
} Miss;

/* A zeroed one is ready. It gives one WARNING, at the end. */
typedef struct MissedRows {
    OwnTable table;
    MemoryContext scratch;
    int64 count;
    char *first;
    char *hint;
} MissedRows;

Miss miss_from_future(const MonitorRow *monitor);

/* A message that the client's encoding can't hold would fail the write. */
const char *text_for_client(const char *text);
void missed_add(MissedRows *missed, const MonitorRow *monitor, const Miss *miss);
void missed_finish(MissedRows *missed, const MonitorRow *monitor);
/* For a cause other than a row. */
void missed_note(const MonitorRow *monitor, const Miss *miss);
/* For one that is listed already. */
void missed_warn(const MonitorRow *monitor, const Miss *miss);
void missed_cure(const MonitorRow *monitor, const Miss *miss);
bool missed_any(const MonitorRow *monitor);
/* For keeping it until the commit. One to be read starts zeroed, and its stamp goes in `stamp`. */
void miss_code(Codec *codec, Miss *miss, Span *stamp);
