/* Sorts a key's new rows into those that it can take, and those that need a repair. */
#pragma once

#include "pg/live/repair/checkpointing.h"

/* The sources are not as they were from one time through the other. */
typedef struct Damage {
    Moment from;
    Moment through;
} Damage;

typedef struct Triage {
    Applier *applier;
    Moment admits[MAX_SLOTS];
    Moment first_admitted;  /* the least of those */
    VECTOR(Damage) damages; /* in order, and apart */
    Moment first_time;      /* of the rows that it can take */
    int64 lagging;          /* those that are not after the driver's cut */
    Moment newest;          /* their latest start */
    Moment cut;
    bool wakes_retired_key;
    SlotSet purged; /* The deleted rows of these processes are retention. */
    int process;
} Triage;

/* Lists the rows that are older than the history. */
void triage_rows(Triage *triage, Applier *applier);
/* A RowFilter for the rows that it can take. */
bool triage_admits(void *triage, int process, const Row *row);
