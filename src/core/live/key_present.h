/*
 * The present of a key: the time as of which the live table shows its
 * episodes. It is the time of the key's newest row, and moves on from there as the clock does.
 */
#pragma once

#include "core/base/slot_set.h"
#include "core/time/time_codec.h"

/* A key's time stands still if its newest row was older than this when it was written. */
#define MAX_LAG (INT64_C(7) * 24 * 60 * 60 * 1000 * 1000)

/* The rows that wait in the sources, because they start too far ahead of the clock. */
typedef struct RowsAhead {
    Moment first; /* This is the earliest of their starts, or MOMENT_FUTURE. */
    int64_t count;
    SlotSet streams;     /* These streams of readings or values have such a row. */
    bool has_fast_clock; /* One of those streams has two or more. */
} RowsAhead;

#define NO_ROWS_AHEAD ((RowsAhead){.first = MOMENT_FUTURE})

typedef struct KeyPresent {
    Moment newest;     /* This is the latest start or finish that the key has taken. */
    Moment written_at; /* The clock showed this when that row came. */
    Duration lag;      /* The present stays this far behind the clock. UNBOUNDED stands still. */
    Moment shown;      /* The live table has the key's episodes as of this time. */
    Moment retired_at; /* This is MOMENT_FUTURE unless predrel.retire has stopped the key. */
    Moment edited_at;  /* The last edit of the spec applies from here on, or this is MOMENT_PAST. */
    Moment
        edit_saw; /* The old spec had judged the rows up to here, which a skew can make earlier. */
    Moment history_from; /* Retention has taken rows from before this, so no repair goes back
                            further. */
    Moment exact_from;   /* The key has slept through earlier rows, so a row among them needs a
                            repair. */
    RowsAhead ahead;
    Moment first_end_ahead; /* This is the earliest finish that waits, or MOMENT_FUTURE. */
} KeyPresent;

#define NO_PRESENT                                                                                 \
    ((KeyPresent){.newest = MOMENT_PAST,                                                           \
                  .written_at = MOMENT_PAST,                                                       \
                  .lag = UNBOUNDED,                                                                \
                  .shown = MOMENT_PAST,                                                            \
                  .retired_at = MOMENT_FUTURE,                                                     \
                  .edited_at = MOMENT_PAST,                                                        \
                  .edit_saw = MOMENT_PAST,                                                         \
                  .history_from = MOMENT_PAST,                                                     \
                  .exact_from = MOMENT_PAST,                                                       \
                  .ahead = NO_ROWS_AHEAD,                                                          \
                  .first_end_ahead = MOMENT_FUTURE})

/* What one step of a monitor knows of the clock. */
typedef struct StepClock {
    Moment now;
    Moment advanced;
    Moment tolerates_until; /* A later start or finish begins to wait for its time. */
    Moment ahead_after;     /* This is what present_takes_until gives for the key at hand. */
    Moment read_until;      /* No present goes further, as when a poll has read no later row. */
    Moment settles_until;   /* No stream's rows settle another stream beyond this. */
    Moment restarted_at;    /* Keys that were written before this stand still for now. */
    Duration upstream_lag;  /* The rows come from live tables with this lag, or it is UNBOUNDED. */
    const Moment
        *group_present; /* If this is set, a key is shown as of then, like all its group. */
    bool time_passes;
    bool finds_rows;       /* The rows were there before, so they count as written on time. */
    bool finds_recent_log; /* Then even a key without a recent row moves on with the clock. */
} StepClock;

/* Records the latest start or finish that the key has now. */
void present_note_newest(KeyPresent *present, const StepClock *clock, Moment newest);
/* Takes over from the shared streams, if they have a newer row than the key knows of. */
void present_follow(KeyPresent *present, const KeyPresent *shared);
void present_note_ahead(KeyPresent *present, int process, bool has_samples, Moment start);
/*
 * Returns the latest start or finish that the key takes now. One that has begun to wait goes on
 * waiting through its last minute, unless another row has already moved the present past it.
 */
Moment present_takes_until(const KeyPresent *present, const StepClock *clock);
bool present_moves(const KeyPresent *present, const StepClock *clock);
Moment present_time(const KeyPresent *present, const StepClock *clock);
void present_code(Codec *codec, KeyPresent *present);

static inline bool present_is_retired(const KeyPresent *present)
{
    return present->retired_at != MOMENT_FUTURE;
}

/* An episode that an edit has cleared ends at the edit, or a microsecond later if it began then. */
#define RECORD_MARGIN 2

/* Episodes that end earlier stay as the edit left them. */
static inline Moment present_record_until(const KeyPresent *present)
{
    return moment_add(present->edited_at, RECORD_MARGIN);
}
