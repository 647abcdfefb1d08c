/* Adds to a request what the clues of clues.h allow, anew for each scan of a plan node. */
#pragma once

#include "pg/exec/request.h"
#include "pg/planner/clues.h"

typedef struct Narrowing {
    Clues clues;
    List *values; /* ExprStates */
    ExprContext *context;
    Bitmapset *parameters; /* that the values read */
    bool is_in_force;      /* for the latest request */

    int scans;          /* narrowed so far */
    int64 pages_before; /* the backend's count, at the first */
    Cost cost_of_whole; /* known from the second on */
} Narrowing;

Narrowing narrowing_create(Clues clues, PlanState *node);
void narrowing_apply(Narrowing *narrowing, Request *request);
/* Whether the rows of the latest request no longer do, now that these parameters have changed. */
bool narrowing_is_stale(const Narrowing *narrowing, const Bitmapset *changed);
