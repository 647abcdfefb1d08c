/* Whatever makes the intervals of one key: it fills a lane for each process, a little at a time. */
#pragma once

#include "core/base/scalar.h"
#include "core/shape/interval.h"

typedef enum Supply {
    SUPPLY_FLOWING, /* more intervals will be added */
    SUPPLY_PAUSED,  /* more may exist, but none will be added */
    SUPPLY_ENDED,   /* there are no more */
} Supply;

/* The intervals of one process that may still matter. The producer adds them, and their reader
 * drops them. */
typedef struct Lane {
    Intervals intervals;
    int sorted_count;
    Supply supply;
    Moment horizon;        /* no interval still to come can start before this */
    bool is_stopped;       /* the log has ended, but a formula is undecided from the horizon on */
    Moment unsettled_from; /* the first end of a finished interval that rows to come decide about */
    Moment sure_from;      /* for a flow with a cut: it lacks no interval that ends from here on */
    IdOrder ids;

    int payload_width; /* 0 without measures */
    VECTOR(Scalar) payloads;
    struct Evaluator *evaluator; /* for what they and the ids stand for */
} Lane;

typedef struct Producer {
    Lane *lanes;      /* by process */
    SlotSet pullable; /* the processes that have more for now */
    /* Works on for this process. Any lane can gain by it. */
    void (*pull)(struct Producer *producer, int process);
    /* If they are not NULL: add what is still open, for one search, and take it out again. */
    void (*foresee)(struct Producer *producer);
    void (*retract)(struct Producer *producer, Moment searched_through);
} Producer;

Lane *lanes_new(int count, const IdOrder *ids);
void lane_clear(Lane *lane);
/* `payload` is NULL without measures. */
void lane_add(Lane *lane, const TimeInterval *interval, const Scalar *payload);
/* The value, and then the aggregates of the measures. */
void lane_read_payload(const Lane *lane, const TimeInterval *interval, Scalar *payload);
/* By end, start, id and serial. */
void lane_sort(Lane *lane, bool has_serials);
/* For reading a lane without a detector. `*place` starts at 0. NULL after the last; valid until the
 * next call. */
const TimeInterval *producer_next(Producer *producer, int process, int *place);
