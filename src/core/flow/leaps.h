/* A predicate need not be judged while the ranges of its inputs show that it cannot flip. */
#pragma once

#include "core/flow/cell.h"
#include "core/flow/value_range.h"

/* Returns what a formula sees of an input that stays in this range. */
ValueRange range_as_leaf(Use use, ValueRange range);
/* Whether its interval stays open, or stays closed. `holds` gets what its formula can give. */
bool predicate_is_steady(const FlowCell *cell, const ValueRange *leaves, ValueRange *holds);
/* Returns the input whose entries a predicate can leap over, or -1. */
int leaping_input(const FlowCell *cell);
/*
 * Moves all readers on, as far before `frontier` as it can tell that nothing would change.
 * `*stride` is the number of that input's entries to try first.
 */
void predicate_leap(FlowCell *cell, int input, Tick frontier, int *stride);
