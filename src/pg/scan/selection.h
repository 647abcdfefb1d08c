/* Which rows a detection needs, and the conditions that tell the planner so. */
#pragma once

#include "pg/scan/binding.h"

#include "core/window/scan_bounds.h"
#include "pg/scan/keys.h"

typedef struct Selection {
    SlotSet processes;
    Cut cuts[MAX_SLOTS];
    Moment now;       /* from which recent and future rows are told */
    const Keys *keys; /* NULL for all. Rows of other keys may still be read. */
} Selection;

Selection selection_of_all(const Binding *binding);
/* Whether it asks for less than all rows of its processes. */
bool selection_is_partial(const Selection *selection);
/* Conditions that hold if the time starts by `to`, and ends at `from` or later. */
List *time_conditions(const Binding *binding, Node *time, Moment from, Moment to);
/* True for at least the rows of the source that are selected. NULL if that is all of them. */
Node *selection_condition(const Selection *selection, const Binding *binding, const Source *source);
