/*
 * predrel._checkpoint: earlier states of a maintained monitor's keys. One has taken exactly the
 * rows that start up to its cut. They are guarded by the lock on their key.
 */
#pragma once

#include "pg/live/catalog/monitor_row.h"

#include "core/base/codec.h"

typedef struct Checkpoint {
    Moment cut;
    Moment final_before; /* its detector's next_end */
    const bytea *state;  /* NULL if there is none */
} Checkpoint;

/* New ones wait, so that the guard around a key seldom needs a transaction id. */
typedef struct Checkpoints {
    int32 monitor;
    const char *identity;
    VECTOR(Checkpoint) waiting;
    size_t waiting_size;
    bool is_frozen; /* Then none is added or deleted. */
} Checkpoints;

/* The last one with a cut before `time`, of this key or another. */
Checkpoint checkpoint_before(Checkpoints *checkpoints, const char *identity, Moment time);
/* The first with a cut from `time` on, after passing over `skipped`. */
Checkpoint checkpoint_from(Checkpoints *checkpoints, Moment time, int64 skipped);
/* No other may have this cut. */
void checkpoints_add(Checkpoints *checkpoints, Moment cut, Moment final_before, const Bytes *state);
void checkpoints_delete(Checkpoints *checkpoints, Moment from, Moment through);
void checkpoints_flush(Checkpoints *checkpoints);
