/* Decides whether one choice of true times satisfies several pieces of logic together. */
#pragma once

#include "core/pattern/logic.h"

/* How many alternatives one question may try. */
#define SOLVER_MAX_STEPS 10000

typedef struct Solver Solver;

Solver *solver_new(void);
void solver_free(Solver *solver);
/* Begins a question about the values in `slots`, or with `spans` NULL, about any intervals. */
void solver_begin(Solver *solver, SlotSet slots, const Span *const *spans);
void solver_require(Solver *solver, const Logic *logic, bool negated);
/* Maybe means that the steps ran out. */
Verdict solver_finish(Solver *solver);
